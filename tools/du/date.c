// SPDX-License-Identifier: MIT
#include "date.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "options.h"

const char *date_format_of(const char *style)
{
	static const char *const names[] = { "full-iso", "long-iso", "iso", NULL };
	static const char *const formats[] = { "%Y-%m-%d %H:%M:%S.%N %z", "%Y-%m-%d %H:%M",
					       "%Y-%m-%d" };

	tzset();
	if (!style) {
		/* The variable is shared with ls, which allows more in it. */
		char *shared = getenv("TIME_STYLE");

		style = shared && strcmp(shared, "locale") != 0 ? shared : "long-iso";
		if (shared && *shared == '+')
			*strchrnul(shared, '\n') = '\0';
		while (!strncmp(style, "posix-", 6))
			style += 6;
	}
	return *style == '+' ? style + 1 : formats[options_choose("time style", style, names)];
}

static void append_conversion(struct text *text, const char *conversion, size_t length,
			      const struct tm *local, int64_t nanoseconds)
{
	char format[32] = "", result[1024];
	long minutes = labs(local->tm_gmtoff) / 60;

	if (length > 1 && conversion[length - 1] == 'N') {
		long digits = strtol(conversion + 1, NULL, 10);

		text_printf(text, "%09" PRId64, nanoseconds);
		if (digits > 0 && digits < 9)
			text_cut(text, text->length - 9 + digits);
	} else if (!strncmp(conversion, "%:z", 3)) {
		text_printf(text, "%c%02ld:%02ld", local->tm_gmtoff < 0 ? '-' : '+', minutes / 60,
			    minutes % 60);
	} else {
		memcpy(format, conversion, length < sizeof(format) ? length : sizeof(format) - 1);
		text_append(text, result, strftime(result, sizeof(result), format, local));
	}
}

void date_append(struct text *text, const char *format, const struct usage *usage)
{
	time_t seconds = usage->seconds;
	struct tm local;

	if (!localtime_r(&seconds, &local)) {
		text_printf(text, "%" PRId64, usage->seconds);
		return;
	}
	while (*format) {
		size_t length = strcspn(format, "%");

		if (length) {
			text_append(text, format, length);
		} else {
			length = 1 + strspn(format + 1, "_-^#:0123456789EO");
			length += format[length] != '\0';
			append_conversion(text, format, length, &local, usage->nanoseconds);
		}
		format += length;
	}
}
