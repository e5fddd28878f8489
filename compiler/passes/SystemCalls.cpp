// SPDX-License-Identifier: MIT

#include "SystemCalls.h"
#include "Record.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/IR/Constants.h"
#include <asm/unistd.h>

using namespace llvm;

namespace anycall {
namespace {

struct Allowed {
  StringLiteral Name;
  int Number;
  unsigned Count;
  StringLiteral Kind;
};

constexpr Allowed AllowList[] = {
#define ANYCALL_SYSCALL(Name, Entry, Count, Kind)                              \
  {#Name, __NR_##Name, Count, #Kind},
#include <anycall/syscalls.def>
#undef ANYCALL_SYSCALL
};

/// A libc function that is not simply the system call of its name. Each makes
/// the same call as glibc where it can, since seccomp and audit see it.
struct Wrapper {
  StringLiteral Function, Call;
  StringLiteral Arguments;  ///< "$N" is argument N. Others are numbers.
  StringLiteral Guard = ""; ///< "N=V" or "N>V": leave such calls to libc.
  SystemCall::Convention Result = SystemCall::Errno;
};

constexpr Wrapper Wrappers[] = {
    {"open", "openat", "-100 $0 $1 $2"},
    {"stat", "newfstatat", "-100 $0 $1 0"},
    {"lstat", "newfstatat", "-100 $0 $1 256"},
    {"fstatat", "newfstatat", "$0 $1 $2 $3"},
    {"pread", "pread64", "$0 $1 $2 $3"},
    {"pwrite", "pwrite64", "$0 $1 $2 $3"},
    {"preadv", "preadv", "$0 $1 $2 $3 0"},
    {"pwritev", "pwritev", "$0 $1 $2 $3 0"},
    {"preadv2", "preadv2", "$0 $1 $2 $3 0 $4"},
    {"pwritev2", "pwritev2", "$0 $1 $2 $3 0 $4"},
    {"preadv64v2", "preadv2", "$0 $1 $2 $3 0 $4"},
    {"pwritev64v2", "pwritev2", "$0 $1 $2 $3 0 $4"},
    {"faccessat", "faccessat2", "$0 $1 $2 $3"},
    {"fcntl", "fcntl", "$0 $1 $2", "1=9"}, // F_GETOWN may return a negative.
    {"fchmodat", "fchmodat", "$0 $1 $2", "3>0"},
    {"utimensat", "utimensat", "$0 $1 $2 $3", "1=0"},
    {"futimens", "utimensat", "$0 0 $1 0", "0>2147483647"},
    {"getdents64", "getdents64", "$0 $1 $2", "2>2147483647"},
    {"mknod", "mknodat", "-100 $0 $1 $2", "2>4294967295"},
    {"mknodat", "mknodat", "$0 $1 $2 $3", "3>4294967295"},
    {"posix_fadvise", "fadvise64", "$0 $1 $2 $3", "", SystemCall::Positive},
    {"pipe", "pipe2", "$0 0"},
    {"eventfd", "eventfd2", "$0 $1"},
    {"send", "sendto", "$0 $1 $2 $3 0 0"},
    {"recv", "recvfrom", "$0 $1 $2 $3 0 0"},
    {"epoll_pwait", "epoll_pwait", "$0 $1 $2 $3 $4 8"},
    {"epoll_pwait2", "epoll_pwait2", "$0 $1 $2 $3 $4 8"},
    {"nanosleep", "clock_nanosleep", "0 0 $0 $1"},
    {"clock_nanosleep", "clock_nanosleep", "$0 $1 $2 $3", "0>1",
     SystemCall::Positive},
    {"time", "time", "$0", "", SystemCall::Vdso},
    {"gettimeofday", "gettimeofday", "$0 $1", "", SystemCall::Vdso},
    {"clock_gettime", "clock_gettime", "$0 $1", "", SystemCall::Vdso},
    {"clock_getres", "clock_getres", "$0 $1", "", SystemCall::Vdso},
    {"getrlimit", "getrlimit", "$0 $1", "1=0"}, // libc's prlimit64 takes NULL.
    {"wait", "wait4", "-1 $0 0 0"},
    {"waitpid", "wait4", "$0 $1 $2 0"},
};

/// libc has no function of this name, or it does more than a table can say.
/// These are still made through syscall().
constexpr StringLiteral NotWrapped[] = {
    "eventfd2", "faccessat2", "fadvise64", "getcwd",   "getpriority",
    "openat2",  "newfstatat", "ppoll",     "pselect6", "times"};

constexpr StringLiteral CancellationPoints[] = {
    "accept",     "accept4",      "clock_nanosleep", "close",  "connect",
    "creat",      "epoll_pwait",  "copy_file_range", "fcntl",  "fdatasync",
    "epoll_wait", "epoll_pwait2", "fallocate",       "fsync",  "getrandom",
    "openat",     "poll",         "pread64",         "preadv", "preadv2",
    "pwrite64",   "pwritev",      "pwritev2",        "read",   "readv",
    "recvfrom",   "recvmmsg",     "recvmsg",         "select", "sendmmsg",
    "sendmsg",    "sendto",       "splice",          "tee",    "wait4",
    "write",      "writev",       "sync_file_range"};

struct Recipe {
  const Allowed *Call;
  const Wrapper *Special;
};

} // namespace

static const Recipe *findRecipe(StringRef Name) {
  static const StringMap<Recipe> Recipes = [] {
    StringMap<Recipe> Map;
    for (const Allowed &Call : AllowList) {
      if (!is_contained(NotWrapped, Call.Name))
        Map.try_emplace(Call.Name, Recipe{&Call, nullptr});
      for (const Wrapper &Special : Wrappers)
        if (Special.Call == Call.Name)
          Map[Special.Function] = {&Call, &Special};
    }
    return Map;
  }();
  auto Found = Recipes.find(Name);
  // The large-file names are the same functions on x86-64.
  if (Found == Recipes.end() && Name.consume_back("64"))
    Found = Recipes.find(Name);
  return Found == Recipes.end() ? nullptr : &Found->second;
}

bool isSystemCallFunction(StringRef Name) {
  return Name == "syscall" || findRecipe(Name);
}

bool isCancellationPoint(StringRef Name) {
  const Recipe *Found = findRecipe(Name);
  return Found && is_contained(CancellationPoints, Found->Call->Name);
}

static bool fitsRegister(const Type *T) {
  return T->isPointerTy() ||
         (T->isIntegerTy() && T->getIntegerBitWidth() <= 64);
}

static ConstantInt *number(const CallBase &Call, int64_t Value) {
  return ConstantInt::getSigned(Type::getInt64Ty(Call.getContext()), Value);
}

/// A variadic call may leave out arguments that the kernel will not look at.
static Value *argument(const CallBase &Call, unsigned Index) {
  return Index < Call.arg_size() ? Call.getArgOperand(Index) : number(Call, 0);
}

static SystemCall plainCall(const CallBase &Call, const Allowed &Entry,
                            unsigned First) {
  SystemCall Result;
  Result.Number = number(Call, Entry.Number);
  Result.Result = Entry.Kind == "PURE" ? SystemCall::Pure : SystemCall::Errno;
  for (unsigned I = 0; I < Entry.Count; ++I)
    Result.Arguments.push_back(argument(Call, First + I));
  return Result;
}

static std::optional<SystemCall> numberedCall(const CallBase &Call) {
  if (auto *Number = dyn_cast<ConstantInt>(argument(Call, 0))) {
    for (const Allowed &Entry : AllowList)
      if (Number->getSExtValue() == Entry.Number)
        return plainCall(Call, Entry, 1);
    return std::nullopt;
  }
  SystemCall Result;
  for (unsigned I = 0; I < 7; ++I)
    Result.Arguments.push_back(argument(Call, I));
  return Result;
}

static SystemCall wrappedCall(const CallBase &Call, const Recipe &How) {
  SystemCall Result;
  Result.Number = number(Call, How.Call->Number);
  Result.Result = How.Special->Result;
  for (StringRef Word : split(How.Special->Arguments, ' ')) {
    bool IsArgument = Word.consume_front("$");
    int64_t Value = 0;
    to_integer(Word, Value);
    Result.Arguments.push_back(IsArgument ? argument(Call, Value)
                                          : number(Call, Value));
  }
  if (StringRef Guard = How.Special->Guard; !Guard.empty()) {
    Result.Guarded = argument(Call, Guard[0] - '0');
    Result.Predicate = Guard[1] == '=' ? CmpInst::ICMP_EQ : CmpInst::ICMP_UGT;
    to_integer(Guard.drop_front(2), Result.Bound);
  }
  return Result;
}

std::optional<SystemCall> findSystemCall(const CallBase &Call) {
  const auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
  if (!Callee || !Callee->isDeclaration() ||
      Callee->hasFnAttribute(KeepAttribute) ||
      !isSystemCallFunction(Callee->getName()) ||
      !Call.getType()->isIntegerTy() || !fitsRegister(Call.getType()) ||
      Call.hasByValArgument() ||
      !all_of(Call.args(), [](Value *V) { return fitsRegister(V->getType()); }))
    return std::nullopt;

  const Recipe *How = findRecipe(Callee->getName());
  if (!How)
    return numberedCall(Call);
  return How->Special ? wrappedCall(Call, *How)
                      : plainCall(Call, *How->Call, 0);
}

} // namespace anycall
