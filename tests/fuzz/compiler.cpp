// SPDX-License-Identifier: MIT
//
// What the compiler reads besides source: profiles, and the records in objects.
// The two files are included so that LLVM's headers are compiled only once.

#include "../../compiler/passes/Merge.cpp"
#include "../../compiler/passes/Select.cpp"
#include "harness.h"
#include "llvm/IR/LLVMContext.h"

using namespace anycall;

static std::optional<size_t> countRecommended(StringRef Text)
{
	auto Profile = readProfile(as_file(Text.data(), Text.size()));
	if (!Profile) {
		std::string Message = toString(Profile.takeError());
		assert(StringRef(Message).starts_with("cannot use the profile"));
		assert(is_inert(Message.c_str(), ""));
		return std::nullopt;
	}
	for (const Recommendation &Entry : *Profile)
		assert(!Entry.Function.empty() && Entry.Saved.value_or(0) >= 0);
	return Profile->size();
}

/// A profile means the same after an editor on Windows has saved it.
extern "C" FUZZ(profile)
{
	std::optional<size_t> Count = countRecommended({ data, size });
	if (!Count)
		return false;
	std::string Saved = *data == '\xef' ? "" : "\xef\xbb\xbf";
	for (char C : StringRef(data, size))
		Saved += C == '\n' ? "\r\n" : std::string(1, C);
	assert(countRecommended(Saved) == Count);
	return true;
}

/// LLVM's reader trusts its input, so no damaged bitcode may reach it.
extern "C" FUZZ(embedded_records)
{
	LLVMContext Context;
	Context.setDiagnosticHandlerCallBack([](const DiagnosticInfo *, void *) {});
	bool Gated = hasGates({ data, size });
	auto Merged = expectedToOptional(merge({ data, size }, Context, {}));
	if (!Merged)
		return false;
	for (const Root &R : Merged->Roots)
		assert(R.Body && !R.Body->isDeclaration());
	return Gated && !Merged->Roots.empty();
}
