/* SPDX-License-Identifier: MIT */
/* What each frame of a recording is in the program's source, and whether it is in a loop. */
#ifndef PROFILE_SOURCE_H
#define PROFILE_SOURCE_H

#include "flow.h"
#include "recording.h"

struct function {
	const char *name; /* OBJECT+0xADDRESS if it has none */
	const char *file; /* NULL if unknown */
	int line; /* 0 if unknown */
	const struct object *object; /* NULL for code that is in no file */
	bool is_named;
};

struct place {
	uint32_t function;
	const char *file;
	int line;
	enum loop_kind loop; /* around the call, in this function's own code */
};

struct source_frame {
	/* The real function, then those inlined into it. There is at least one. */
	struct place *places;
	uint32_t place_count;
	bool is_runtime;
};

struct source {
	struct source_frame *frames; /* numbered as in the recording */
	size_t frame_count;
	struct function *functions;
	size_t function_count;
	struct index function_index;
	char **strings;
	size_t string_count;
	struct index string_index;
};

/* Reads one object at a time, since debug information can be large. */
void source_resolve(struct source *source, struct recording *recording);
void source_free(struct source *source);

#endif /* PROFILE_SOURCE_H */
