#include "model/event_name.h"

#include "base/hash.h"
#include "model/evidence.h"

#define MODIFIERS "ukhIGHpPSDWebRX"
// These change what is counted. The others say how.
#define SCOPE_MODIFIERS "ukhIGH"
#define LONGEST_HYBRID_NAME 255

struct event_name {
	struct bytes pmu, event;
	struct bytes modifiers[2]; // perf writes them inside the slashes, or after them.
};

static struct bytes span(const char *from, const char *to)
{
	return (struct bytes){ (const uint8_t *)from, to - from };
}

static bool has_prefix(struct bytes text, const char *prefix)
{
	return bytes_start_with(text, prefix, strlen(prefix));
}

static struct event_name split(const char *name)
{
	struct event_name parts = { 0 };
	const char *end = name + strlen(name), *opening = strchr(name, '/');
	const char *closing = strrchr(name, '/');
	if (opening != closing && !closing[1 + strspn(closing + 1, ":" MODIFIERS)]) {
		parts.pmu = span(name, opening);
		parts.modifiers[1] = span(closing + 1 + (closing[1] == ':'), end);
		name = opening + 1;
		end = closing;
	}
	const char *colon = memrchr(name, ':', end - name);
	if (colon && colon + 1 + strspn(colon + 1, MODIFIERS) >= end) {
		parts.modifiers[0] = span(colon + 1, end);
		end = colon;
	}
	parts.event = span(name, end);
	return parts;
}

static bool has_modifier(const struct event_name *name, char modifier)
{
	for (size_t i = 0; i < ARRAY_SIZE(name->modifiers); i++)
		if (name->modifiers[i].size &&
		    memchr(name->modifiers[i].at, modifier, name->modifiers[i].size))
			return true;
	return false;
}

static bool have_same_modifiers(const struct event_name *a, const struct event_name *b,
				const char *which)
{
	for (; *which; which++)
		if (has_modifier(a, *which) != has_modifier(b, *which))
			return false;
	return true;
}

bool event_name_matches(const char *name, const char *wanted)
{
	struct event_name its = split(name), asked = split(wanted);
	if ((asked.modifiers[0].size || asked.modifiers[1].size) &&
	    !have_same_modifiers(&its, &asked, MODIFIERS))
		return false;
	// In "cpu-clock/period=1000/" the event stands where a PMU would.
	if (!asked.pmu.size)
		return same_bytes(its.event, asked.event) ||
		       (its.pmu.size && same_bytes(its.pmu, asked.event));
	return same_bytes(its.pmu, asked.pmu) && same_bytes(its.event, asked.event);
}

bool event_names_agree(const char *a, const char *b)
{
	struct event_name x = split(a), y = split(b);
	return same_bytes(x.pmu, y.pmu) && same_bytes(x.event, y.event) &&
	       have_same_modifiers(&x, &y, SCOPE_MODIFIERS);
}

uint64_t event_name_hash(const char *name)
{
	struct event_name parts = split(name);
	uint64_t hash = hash_bytes(parts.event.at, parts.event.size);
	if (parts.pmu.size)
		hash = hash_mix(hash, hash_bytes(parts.pmu.at, parts.pmu.size));
	for (const char *modifier = SCOPE_MODIFIERS; *modifier; modifier++)
		hash = hash_mix(hash, has_modifier(&parts, *modifier));
	return hash;
}

static bool is_pmu_of_cores(struct bytes pmu)
{
	return has_prefix(pmu, "cpu_") || has_prefix(pmu, "armv") || has_prefix(pmu, "apple_");
}

// The same raw code counts different things on different cores.
static bool is_raw_code(struct bytes event)
{
	size_t digits = 1;
	while (digits < event.size && strchr("0123456789abcdefABCDEFx", event.at[digits]))
		digits++;
	const uint8_t *comma = memchr(event.at, ',', event.size);
	return (has_prefix(event, "r") && digits == event.size) ||
	       memchr(event.at, '=', comma ? (size_t)(comma - event.at) : event.size);
}

// Each name is tried with hundreds of others, so most are turned away before they are split.
static bool may_be_hybrid(const char *name)
{
	size_t length = strnlen(name, LONGEST_HYBRID_NAME + 1);
	return length <= LONGEST_HYBRID_NAME && is_pmu_of_cores(span(name, name + length));
}

bool event_names_are_hybrid_pair(const char *a, const char *b)
{
	if (!may_be_hybrid(a) || !may_be_hybrid(b))
		return false;
	struct event_name x = split(a), y = split(b);
	return x.pmu.size && y.pmu.size && !same_bytes(x.pmu, y.pmu) &&
	       same_bytes(x.event, y.event) && !is_raw_code(x.event) &&
	       have_same_modifiers(&x, &y, SCOPE_MODIFIERS);
}

bool event_name_has_pmu(const char *name)
{
	return split(name).pmu.size || is_pmu_of_cores(split(name).event);
}

const char *event_name_without_pmu(const char *name, struct arena *arena)
{
	struct event_name parts = split(name);
	struct bytes modifiers = parts.modifiers[parts.modifiers[1].size > 0];
	if (!modifiers.size)
		return arena_copy(arena, parts.event.at, parts.event.size);
	return arena_format(arena, "%.*s:%.*s", (int)parts.event.size, parts.event.at,
			    (int)modifiers.size, modifiers.at);
}

unsigned event_name_modes(const char *name)
{
	struct event_name parts = split(name);
	unsigned modes = (has_modifier(&parts, 'u') ? SAMPLED_USER : 0) |
			 (has_modifier(&parts, 'k') ? SAMPLED_KERNEL : 0);
	return modes ? modes : SAMPLED_USER | SAMPLED_KERNEL;
}

bool event_name_is_of_waits(const char *name)
{
	return same_string(name, OFF_CPU_EVENT) || same_string(name, WALL_EVENT) ||
	       same_string(name, BLOCKED_EVENT) || same_string(name, RUNNABLE_EVENT);
}
