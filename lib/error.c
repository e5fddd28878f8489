// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "object.h"
#include "text.h"

static __thread char last_error[1024];

int anycall_fail(int error, const char *name, const char *format, ...)
{
	/* However long the name is, the cause must fit after it. */
	int length = name ? snprintf(last_error, sizeof(last_error), "%.400s: ", name) : 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(last_error + length, sizeof(last_error) - length, format, arguments);
	va_end(arguments);
	anycall_make_printable(last_error);
	return error;
}

int anycall_fail_corrupt(const struct anycall *object, const char *fault)
{
	return anycall_fail(-ENOEXEC, object->name, "the object is corrupt (%s): rebuild it",
			    fault);
}

const char *anycall_error(void)
{
	return last_error;
}
