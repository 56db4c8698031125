#include "pt/gaps.h"

#include <inttypes.h>

#define MAX_CULPRITS_LISTED 8

static const struct {
	const char *key, *text, *advice;
} causes[GAP_CAUSE_COUNT] = {
	[GAP_OVERFLOW] = { "overflow", "the CPU overflowed",
			   "; fewer timing packets make that rarer" },
	[GAP_LOST] = { "lost", "trace data was lost", "; record with a larger trace buffer" },
	[GAP_UNMAPPED] = { "unmapped", "nothing is known to be mapped there", "" },
	[GAP_NO_CODE] = { "no_code", "the code is missing", "" },
	[GAP_UNKNOWN_CR3] = { "unknown_cr3", "no known process has that cr3", "" },
	[GAP_BAD_PACKET] = { "bad_packet", "a packet is damaged", "" },
	[GAP_MISMATCH] = { "mismatch", "the trace does not fit the code",
			   "; the code may have changed, or the trace be damaged" },
	[GAP_NOT_RECORDED] = { "not_recorded", "nothing was recorded between two snapshots", "" },
	[GAP_AFTERMATH] = { "unknown_return", "a return leads to a call in an earlier gap", "" },
};

const char *gap_key(enum gap_cause cause)
{
	return causes[cause].key;
}

const char *gap_text(enum gap_cause cause)
{
	return causes[cause].text;
}

static void blame(struct gap_tally *tally, struct culprit culprit)
{
	uint64_t hash = hash_mix(hash_u64(culprit.cr3), (uintptr_t)culprit.module);
	table_for_each_match(index, &tally->table, hash) {
		struct culprit *known = &tally->culprits.at[index];
		if (known->module == culprit.module && known->cr3 == culprit.cr3) {
			known->count++;
			return;
		}
	}
	(void)table_push(&tally->table, hash, &tally->culprits, culprit);
}

void gap_tally_add(struct gap_tally *tally, const struct gap *gap, bool is_new)
{
	if (is_new && !tally->counts[gap->cause]++)
		tally->firsts[gap->cause] = *gap;
	if (gap->cause == GAP_NO_CODE)
		blame(tally, (struct culprit){ gap->module, .count = 1 });
	else if (gap->cause == GAP_UNKNOWN_CR3)
		blame(tally, (struct culprit){ NULL, gap->cr3, 1 });
}

uint64_t gap_tally_errors(const struct gap_tally *tally)
{
	uint64_t errors = 0;
	for (enum gap_cause cause = 0; cause < GAP_NOT_RECORDED; cause++)
		errors += tally->counts[cause];
	return errors;
}

const char *missing_code_text(const struct module *module)
{
	if (module->kind == MODULE_ANONYMOUS)
		return "generated code is not kept; perf inject --jit can add it";
	if (module->is_kernel && module->kind != MODULE_FILE)
		return "record with perf record --kcore, or give --vmlinux";
	if (module->found == FIND_CHANGED)
		return "the file has changed since";
	if (module->binary && finder_is_debug_only(binary_elf(module->binary)))
		return "only its debug file was found";
	return module->binary ? "the file has no valid instruction there"
			      : "the file was not found";
}

static void warn_of_culprit(const struct culprit *culprit, const struct input *input)
{
	const struct module *module = culprit->module;
	if (!module) {
		notify_warning(input->notifier, "%s: no known process has cr3 0x%" PRIx64,
			       input->name, culprit->cr3);
		return;
	}
	const struct build_id *id = &module->identity.build_id;
	notify_warning(input->notifier, "%s: no code for %s%s%s%s: %s", input->name, module->path,
		       id->size ? " (build id " : "", build_id_text(id).hex, id->size ? ")" : "",
		       missing_code_text(module));
}

void gap_tally_warn(const struct gap_tally *tally, const struct input *input)
{
	for (enum gap_cause cause = 0; cause < GAP_NOT_RECORDED; cause++) {
		const struct gap *first = &tally->firsts[cause];
		uint64_t count = tally->counts[cause];
		char where[32] = "";
		if (first->address)
			snprintf(where, sizeof where, ", address 0x%" PRIx64, first->address);
		if (count)
			notify_warning(input->notifier,
				       "%s: %" PRIu64 " gap%s where %s (%sat trace offset %" PRIu64
				       "%s)%s",
				       input->name, count, count == 1 ? "" : "s",
				       causes[cause].text, count == 1 ? "" : "first ",
				       first->offset, where, causes[cause].advice);
	}
	for (size_t i = 0; i < MIN(tally->culprits.count, MAX_CULPRITS_LISTED); i++)
		warn_of_culprit(&tally->culprits.at[i], input);
	if (tally->culprits.count > MAX_CULPRITS_LISTED)
		notify_warning(input->notifier,
			       "%s: more code is missing; unspool trace --summary lists all of it",
			       input->name);
}

void gap_tally_free(struct gap_tally *tally)
{
	vec_free(&tally->culprits);
	table_free(&tally->table);
}
