// SPDX-License-Identifier: MIT
/*
 * The exact calls. Each thread remembers the kernel's last answer beside the generation that
 * the page had before it asked. Both fit in one word, so no signal can separate them.
 */
#include <unistd.h>

#include "state.h"

enum {
	REAL,
	EFFECTIVE,
	SAVED,
	ID_TRIPLE
};

static THREAD_LOCAL struct {
	__u64 pid, tid, parent, group, session;
	__u64 uid[ID_TRIPLE], gid[ID_TRIPLE];
} known;

/* Ask only once the process is known to be serving. Until then the page may be the parent's. */
static inline bool is_current(__u64 answer)
{
	return answer >> 32 == LOAD(frame.page.generation);
}

static void remember(__u64 *answer, __u32 generation, __u32 value)
{
	if (generation)
		STORE(*answer, (__u64)generation << 32 | value);
}

static __attribute__((noinline)) __u32 ask(__u64 *answer, enum call call, enum bypass_class class,
					   long number)
{
	__u64 last = LOAD(*answer);
	__u32 generation;
	long value;

	if (is_serving() && is_current(last)) {
		count_bypass(call);
		return last;
	}
	generation = generation_for(class);
	value = raw_syscall(number);
	if (value >= 0)
		remember(answer, generation, value);
	return value;
}

#define RECALL(answer, name, class)                                         \
	({                                                                  \
		__u64 last = LOAD(known.answer);                            \
		likely(LOAD(process.fast) && is_current(last)) ?            \
			(__u32)last :                                       \
			ask(&known.answer, CALL_##name, class, SYS_##name); \
	})

#define DEFINE_CALL(type, name, answer, class)      \
	EXPORT type name(void)                      \
	{                                           \
		return RECALL(answer, name, class); \
	}                                           \
	EXPORT_AS(__wrap_##name, name)

DEFINE_CALL(pid_t, getpid, pid, BYPASS_SELF);
DEFINE_CALL(pid_t, gettid, tid, BYPASS_SELF);
DEFINE_CALL(pid_t, getppid, parent, BYPASS_PARENT);
DEFINE_CALL(pid_t, getpgrp, group, BYPASS_GROUP);
DEFINE_CALL(uid_t, getuid, uid[REAL], BYPASS_CREDS);
DEFINE_CALL(uid_t, geteuid, uid[EFFECTIVE], BYPASS_CREDS);
DEFINE_CALL(gid_t, getgid, gid[REAL], BYPASS_CREDS);
DEFINE_CALL(gid_t, getegid, gid[EFFECTIVE], BYPASS_CREDS);

EXPORT pid_t getsid(pid_t pid)
{
	pid_t session = pid ? (pid_t)raw_syscall(SYS_getsid, pid) :
			      (pid_t)RECALL(session, getsid, BYPASS_GROUP);

	return likely(session >= 0) ? session : libc_result(session);
}
EXPORT_AS(__wrap_getsid, getsid);

static inline int get_triple(__u64 *answers, enum call call, long number, __u32 *real,
			     __u32 *effective, __u32 *saved)
{
	__u64 last[] = { LOAD(answers[REAL]), LOAD(answers[EFFECTIVE]), LOAD(answers[SAVED]) };
	__u32 ids[ID_TRIPLE] = { last[REAL], last[EFFECTIVE], last[SAVED] };

	if (!real || !effective || !saved)
		return libc_result(raw_syscall(number, real, effective, saved));
	if (likely(is_serving() && is_current(last[REAL]) && is_current(last[EFFECTIVE]) &&
		   is_current(last[SAVED]))) {
		count_bypass(call);
	} else {
		__u32 generation = generation_for(BYPASS_CREDS);
		long error = raw_syscall(number, &ids[REAL], &ids[EFFECTIVE], &ids[SAVED]);

		if (error)
			return libc_result(error);
		for (int i = 0; i < ID_TRIPLE; i++)
			remember(&answers[i], generation, ids[i]);
	}
	*real = ids[REAL];
	*effective = ids[EFFECTIVE];
	*saved = ids[SAVED];
	return 0;
}

EXPORT int getresuid(uid_t *real, uid_t *effective, uid_t *saved)
{
	return get_triple(known.uid, CALL_getresuid, SYS_getresuid, real, effective, saved);
}
EXPORT_AS(__wrap_getresuid, getresuid);

EXPORT int getresgid(gid_t *real, gid_t *effective, gid_t *saved)
{
	return get_triple(known.gid, CALL_getresgid, SYS_getresgid, real, effective, saved);
}
EXPORT_AS(__wrap_getresgid, getresgid);
