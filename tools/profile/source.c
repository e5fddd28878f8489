// SPDX-License-Identifier: MIT
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "debuginfo.h"
#include "source.h"

char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

/* The object that is being read, and the function in it that was decoded last. */
struct reader {
	struct source *source;
	struct object *object;
	struct debuginfo *info;
	struct flow *flow;
	uint64_t flow_start;
};

/* An inlined function, and the one inlined into it. NULL is the whole frame, and nothing. */
struct nest {
	Dwarf_Die *own, *inner;
};

static const char *intern(struct source *source, const char *string)
{
	uint64_t key = hash_string(0, string);
	uint32_t id = index_get(&source->string_index, key);

	if (!string)
		return NULL;
	if (!id) {
		*append(source->strings, source->string_count) = xprintf("%s", string);
		id = source->string_count;
		index_add(&source->string_index, key, id);
	}
	return source->strings[id - 1];
}

/* A function that is inlined in many places, or cloned, is still one function. */
static uint32_t add_function(struct source *source, struct function function)
{
	uint64_t key = (uint64_t)(function.object ? function.object->id : 0) << 32 | function.line;
	uint32_t id;

	key = hash_string(hash_string(key, function.name), function.file);
	id = index_get(&source->function_index, key);
	if (!id) {
		function.name = intern(source, function.name);
		function.file = intern(source, function.file);
		*append(source->functions, source->function_count) = function;
		id = source->function_count;
		index_add(&source->function_index, key, id);
	}
	return id - 1;
}

/* Drops symbol versions, and the suffixes of a compiler's clones, as in walk.isra.0. */
static char *plain_name(const char *symbol)
{
	static const char *const suffixes[] = { "@",	  ".cold",	".constprop.", ".isra.",
						".llvm.", ".lto_priv.", ".part." };
	char *name = xprintf("%s", symbol), *found;

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		found = strstr(name, suffixes[i]);
		if (found && found != name)
			*found = '\0';
	}
	found = strncmp(name, "_Z", 2) ? NULL : __cxa_demangle(name, NULL, NULL, NULL);
	if (!found)
		return name;
	free(name);
	return found;
}

static uint32_t add_by_symbol(struct reader *reader, const struct symbol *symbol, uint64_t start)
{
	struct function function = { .object = reader->object, .is_named = symbol };
	uint32_t id;
	char *name;

	if (symbol)
		name = plain_name(symbol->name);
	else if (reader->object->is_runtime)
		name = xprintf("%s", reader->object->name);
	else
		name = xprintf("%s+0x%" PRIx64, reader->object->name, start);
	function.name = name;
	id = add_function(reader->source, function);
	free(name);
	return id;
}

static enum flow_zone zone_of(void *context, uint64_t address)
{
	struct nest *nest = context;

	if (nest->inner && dwarf_haspc(nest->inner, address) > 0)
		return ZONE_INNER;
	return !nest->own || dwarf_haspc(nest->own, address) > 0 ? ZONE_OWN : ZONE_OUTER;
}

static void find_loops(struct source_frame *frame, const struct flow *flow, uint64_t address,
		       struct scope *scopes)
{
	for (size_t i = 0; i < frame->place_count; i++) {
		struct nest nest = { i ? &scopes[i].die : NULL,
				     i + 1 < frame->place_count ? &scopes[i + 1].die : NULL };

		frame->places[i].loop = flow_loop(flow, address, zone_of, &nest);
	}
}

static void decode(struct reader *reader, uint64_t start, uint64_t end)
{
	if (reader->flow && reader->flow_start == start)
		return;
	flow_free(reader->flow);
	reader->flow =
		flow_new(object_bytes(reader->object, start, end - start), end - start, start);
	reader->flow_start = start;
}

static void resolve(struct reader *reader, uint64_t address, struct source_frame *frame)
{
	const struct symbol *symbol = debuginfo_symbol(reader->info, address);
	struct scope scopes[MAX_SCOPES];
	size_t count = debuginfo_scopes(reader->info, address, scopes);
	uint64_t start = symbol ? symbol->start : address, end = symbol ? symbol->end : address;

	if (!symbol)
		object_function(reader->object, address, &start, &end);

	frame->place_count = count ?: 1;
	frame->places = xcalloc(frame->place_count, sizeof(*frame->places));
	for (size_t i = 0; i < frame->place_count; i++) {
		const struct scope *scope = &scopes[i];
		struct place *place = &frame->places[i];

		if (!count || !scope->name) {
			place->function = add_by_symbol(reader, symbol, start);
			continue;
		}
		place->function = add_function(
			reader->source, (struct function){ scope->name, scope->file, scope->line,
							   reader->object, true });
		place->file = intern(reader->source, scope->at_file);
		place->line = scope->at_line;
	}

	frame->is_runtime = reader->object->is_runtime;
	if (debuginfo_is_static(reader->info) && !count)
		frame->is_runtime |=
			debuginfo_has_dwarf(reader->info) || (symbol && symbol->is_reserved);
	if (!frame->is_runtime && end > start) {
		decode(reader, start, end);
		find_loops(frame, reader->flow, address, scopes);
	}
}

static int compare_frames(const void *left, const void *right, void *all)
{
	const struct frame *a = (struct frame *)all + *(const uint32_t *)left;
	const struct frame *b = (struct frame *)all + *(const uint32_t *)right;

	if (a->object != b->object)
		return a->object->id < b->object->id ? -1 : 1;
	return (a->address > b->address) - (a->address < b->address);
}

static void resolve_unknown(struct source *source)
{
	struct source_frame *frame = &source->frames[0];

	frame->place_count = 1;
	frame->places = xcalloc(1, sizeof(*frame->places));
	frame->places->function = add_function(source, (struct function){ .name = "[unknown]" });
}

void source_resolve(struct source *source, struct recording *recording)
{
	struct frame *frames = recording->frames.all;
	size_t count = recording->frames.count;
	uint32_t *order = xcalloc(count, sizeof(*order));

	source->frame_count = count;
	source->frames = xcalloc(count, sizeof(*source->frames));
	resolve_unknown(source);

	for (size_t i = 0; i < recording->objects.count; i++)
		object_unload(recording->objects.all[i]);
	for (size_t i = 0; i < count; i++)
		order[i] = i;
	qsort_r(order + 1, count - 1, sizeof(*order), compare_frames, frames);

	for (size_t i = 1; i < count;) {
		struct reader reader = { .source = source, .object = frames[order[i]].object };

		reader.info = debuginfo_open(reader.object);
		for (; i < count && frames[order[i]].object == reader.object; i++)
			resolve(&reader, frames[order[i]].address, &source->frames[order[i]]);
		flow_free(reader.flow);
		debuginfo_close(reader.info);
		object_unload(reader.object);
	}
	free(order);
}

void source_free(struct source *source)
{
	for (size_t i = 0; i < source->frame_count; i++)
		free(source->frames[i].places);
	for (size_t i = 0; i < source->string_count; i++)
		free(source->strings[i]);
	free(source->frames);
	free(source->functions);
	free(source->strings);
	index_free(&source->function_index);
	index_free(&source->string_index);
}
