/* SPDX-License-Identifier: MIT */
/* Loads the BPF programs and moves what they gather into a recording. */
#ifndef PROFILE_PROBE_H
#define PROFILE_PROBE_H

#include "recording.h"

struct probe;

/* Also measures the costs in the recording. Complains and returns NULL on failure. */
struct probe *probe_start(struct recording *recording, bool verbose);
/* With @from_exec, nothing counts until the process executes a program. Returns -errno. */
int probe_follow(struct probe *probe, int pidfd, bool from_exec);
/* Becomes readable when probe_collect() is urgent. Call that regularly in any case. */
int probe_fd(const struct probe *probe);
void probe_collect(struct probe *probe);
/* Detaches, completes the recording and frees the probe. */
void probe_finish(struct probe *probe);

#endif /* PROFILE_PROBE_H */
