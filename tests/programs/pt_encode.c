// Writes the Intel PT trace that a CPU would have, given the addresses that ran. libipt both tells
// the instructions apart and encodes the packets, so none of unspool's own code has a part in it.
//
//	pt_encode OUTPUT SETTINGS IMAGE... < STEPS
//
// SETTINGS is "PSB_BYTES" followed by any of ",noretcomp", ",deferred", ",long", ",pad", ",cyc",
// ",mtc" and ",notsc". It prints the number of instructions. The lines of STEPS, of which
// valgrind's lackey writes the first kind, are:
//
//	I ADDRESS          ran
//	interrupt ADDRESS  was about to run, but the next I is in a traced handler
//	pause ADDRESS      was about to run, but the CPU went to code that is not traced
//	overflow ADDRESS   was about to run, and is lost with all up to the next I
//	begin ADDRESS, commit ADDRESS, abort ADDRESS: likewise, for a transaction
//	time TSC           sets the clock, which ticks twice for each instruction
//	cr3 VALUE          the address space changed; this and `time` are for when the trace is off
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>

#include "pt_images.h"

#define TICKS_PER_INSTRUCTION 2
#define BUS_RATIO 30
#define MTC_PERIOD 3
#define TICKS_PER_CRYSTAL 50
#define KNOWN_SIZE (1 << 18)

struct instruction {
	uint64_t address;
	enum pt_insn_class class;
	uint8_t size;
	bool is_direct, is_repeated;
};

static struct {
	uint64_t psb_bytes;
	bool compresses_returns, defers, has_long_tnt, pads, has_cyc, has_mtc, has_tsc;
} settings;

static FILE *out;
static struct pt_image *image;
static uint64_t since_psb = UINT64_MAX / 2, last_ip, tsc = 1 << 20, cycles_told, mtc_told, cr3;
static uint64_t outcomes, outcome_count, deferred[64], deferred_count;
static uint64_t returns[64], return_top, return_count;
static bool is_on, is_overflowed;

static size_t encode(uint8_t *bytes, size_t room, struct pt_packet packet)
{
	struct pt_config config = { sizeof config, bytes, bytes + room };
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	int size = pt_enc_next(encoder, &packet);
	pt_free_encoder(encoder);
	if (size < 0)
		errx(1, "cannot encode a packet: %s", pt_errstr(pt_errcode(size)));
	return size;
}

static void emit(struct pt_packet packet)
{
	uint8_t bytes[32] = { 0 };
	size_t size = encode(bytes, sizeof bytes, packet);
	size += settings.pads && since_psb % 7 == 3 ? since_psb % 4 : 0;
	since_psb += fwrite(bytes, 1, size, out);
}

// Has libipt decode a trace that starts at the address.
static struct instruction decode(uint64_t address)
{
	uint8_t bytes[64];
	size_t size = encode(bytes, 16, (struct pt_packet){ ppt_psb });
	size += encode(bytes + size, 16,
		       (struct pt_packet){ ppt_mode, .payload.mode.bits.exec.csl = 1 });
	size += encode(bytes + size, 16,
		       (struct pt_packet){ ppt_fup, .payload.ip = { pt_ipc_full, address } });
	size += encode(bytes + size, 16, (struct pt_packet){ ppt_psbend });
	struct pt_config config = { sizeof config, bytes, bytes + size };
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(&config);
	struct pt_insn insn = { 0 };
	struct pt_event event;
	pt_insn_set_image(decoder, image);
	for (int status = pt_insn_sync_forward(decoder); status >= 0 && status & pts_event_pending;)
		status = pt_insn_event(decoder, &event, sizeof event);
	pt_insn_next(decoder, &insn, sizeof insn);
	pt_insn_free_decoder(decoder);
	if (insn.iclass == ptic_error)
		errx(1, "no instruction at %" PRIx64, address);
	const uint8_t *opcode = insn.raw;
	while (strchr("\x2e\x3e\x66\x67\xf2\xf3\x48", *opcode) && *opcode)
		opcode++;
	return (struct instruction){ address, insn.iclass, insn.size,
				     *opcode == 0xe8 || *opcode == 0xe9 || *opcode == 0xeb,
				     insn.iclass == ptic_other };
}

static struct instruction instruction_at(uint64_t address)
{
	static struct instruction known[KNOWN_SIZE];
	struct instruction *slot = &known[address % KNOWN_SIZE];
	if (slot->address != address)
		*slot = decode(address);
	return *slot;
}

static void emit_cycles_up_to(uint64_t time)
{
	if (settings.has_cyc && time > cycles_told)
		emit((struct pt_packet){ ppt_cyc, .payload.cyc.value = time - cycles_told });
	cycles_told = time;
}

static void emit_time(void)
{
	uint64_t period = TICKS_PER_CRYSTAL << MTC_PERIOD;
	while (settings.has_mtc && mtc_told < tsc / period) {
		emit_cycles_up_to(++mtc_told * period);
		emit((struct pt_packet){ ppt_mtc, .payload.mtc.ctc = (uint8_t)mtc_told });
	}
	emit_cycles_up_to(tsc);
}

static void emit_address(enum pt_packet_type type, uint64_t ip)
{
	enum pt_ip_compression form = !ip				     ? pt_ipc_suppressed
				      : ip >> 16 == last_ip >> 16	     ? pt_ipc_update_16
				      : ip >> 32 == last_ip >> 32	     ? pt_ipc_update_32
				      : ip >> 48 == last_ip >> 48 && ip & 16 ? pt_ipc_update_48
				      : ip & 8				     ? pt_ipc_full
									     : pt_ipc_sext_48;
	emit((struct pt_packet){ type, .payload.ip = { form, ip } });
	last_ip = ip ? ip : last_ip;
}

static void flush(void)
{
	emit_time();
	if (outcome_count)
		emit((struct pt_packet){ outcome_count > 6 ? ppt_tnt_64 : ppt_tnt_8,
					 .payload.tnt = { outcome_count, outcomes } });
	for (size_t i = 0; i < deferred_count; i++)
		emit_address(ppt_tip, deferred[i]);
	outcomes = outcome_count = deferred_count = 0;
}

static void add_outcome(bool is_taken)
{
	outcomes = outcomes << 1 | is_taken;
	if (++outcome_count == (settings.has_long_tnt ? 47 : 6))
		flush();
}

static void add_flushed(enum pt_packet_type type, uint64_t ip)
{
	flush();
	emit_address(type, ip);
}

static void add_target(uint64_t ip)
{
	if (settings.defers && outcome_count && deferred_count < 8)
		deferred[deferred_count++] = ip;
	else
		add_flushed(ppt_tip, ip);
}

// `ip` is 0 while the trace is off.
static void add_sync(uint64_t ip)
{
	uint64_t crystal = tsc / TICKS_PER_CRYSTAL;
	if (is_on)
		flush();
	emit((struct pt_packet){ ppt_psb });
	last_ip = since_psb = return_count = 0;
	if (settings.has_tsc)
		emit((struct pt_packet){ ppt_tsc, .payload.tsc.tsc = tsc });
	if (settings.has_mtc)
		emit((struct pt_packet){
			ppt_tma, .payload.tma = { (uint16_t)crystal, tsc % TICKS_PER_CRYSTAL } });
	cycles_told = tsc;
	mtc_told = crystal >> MTC_PERIOD;
	emit((struct pt_packet){ ppt_cbr, .payload.cbr.ratio = BUS_RATIO });
	if (cr3)
		emit((struct pt_packet){ ppt_pip, .payload.pip.cr3 = cr3 });
	emit((struct pt_packet){ ppt_mode, .payload.mode.bits.exec.csl = 1 });
	if (ip)
		emit_address(ppt_fup, ip);
	emit((struct pt_packet){ ppt_psbend });
}

static void turn_off(void)
{
	add_flushed(ppt_tip_pgd, 0);
	is_on = false;
}

static void add_return(uint64_t next)
{
	bool is_expected = return_count && returns[return_top % 64] == next;
	return_top -= return_count > 0;
	return_count -= return_count > 0;
	if (is_expected && settings.compresses_returns)
		add_outcome(true);
	else
		add_flushed(ppt_tip, next);
}

// `next` is 0 at the end.
static void run(struct instruction insn, uint64_t next)
{
	uint64_t after = insn.address + insn.size;
	tsc += TICKS_PER_INSTRUCTION;
	if (insn.class == ptic_call && !(insn.is_direct && next == after)) {
		returns[++return_top % 64] = after;
		return_count += return_count < 64;
	}
	if (insn.class == ptic_cond_jump)
		add_outcome(next != after);
	else if (insn.class == ptic_return)
		add_return(next);
	else if (insn.class == ptic_far_call && !(next >> 63))
		turn_off();
	else if (insn.class == ptic_far_call || insn.class == ptic_far_return)
		add_flushed(ppt_tip, next);
	else if ((insn.class == ptic_call || insn.class == ptic_jump) && !insn.is_direct)
		add_target(next);
	else if (insn.class == ptic_other && next != after)
		errx(1, "%" PRIx64 " does not lead to %" PRIx64, insn.address, next);
}

static void arrive(uint64_t address, bool has_jumped)
{
	if (is_overflowed)
		emit_address(ppt_fup, address);
	else if (has_jumped)
		emit_address(ppt_tip, address);
	if (since_psb >= settings.psb_bytes)
		add_sync(is_on ? address : 0);
	if (!is_on)
		add_flushed(ppt_tip_pge, address);
	is_on = true;
	is_overflowed = false;
}

static void add_transaction(bool is_inside, bool is_aborted, uint64_t address)
{
	flush();
	emit((struct pt_packet){
		ppt_mode, .payload.mode = { pt_mol_tsx, .bits.tsx = { is_inside, is_aborted } } });
	emit_address(ppt_fup, address);
}

// True if the next address is to be given in a TIP.
static bool add_event(const char *word, uint64_t value)
{
	if (strcmp(word, "time") == 0) {
		tsc = value;
		since_psb = UINT64_MAX / 2;
	} else if (strcmp(word, "cr3") == 0) {
		cr3 = value;
		if (since_psb < settings.psb_bytes)
			emit((struct pt_packet){ ppt_pip, .payload.pip.cr3 = cr3 });
	} else if (strcmp(word, "overflow") == 0) {
		flush();
		emit((struct pt_packet){ ppt_ovf });
		last_ip = return_count = 0;
		is_overflowed = is_on;
	} else if (strcmp(word, "pause") == 0) {
		if (is_on) {
			add_flushed(ppt_fup, value);
			turn_off();
		}
	} else if (strcmp(word, "interrupt") == 0) {
		arrive(value, false);
		add_flushed(ppt_fup, value);
		return true;
	} else {
		add_transaction(word[0] == 'b', word[0] == 'a', value);
		return word[0] == 'a';
	}
	return false;
}

static void read_settings(const char *text)
{
	settings.psb_bytes = strtoull(text, NULL, 10);
	settings.compresses_returns = !strstr(text, ",noretcomp");
	settings.defers = strstr(text, ",deferred");
	settings.has_long_tnt = strstr(text, ",long");
	settings.pads = strstr(text, ",pad");
	settings.has_cyc = strstr(text, ",cyc");
	settings.has_mtc = strstr(text, ",mtc");
	settings.has_tsc = !strstr(text, ",notsc");
}

int main(int count, char **words)
{
	if (count < 4 || !(out = fopen(words[1], "w")))
		errx(2, "wrong usage");
	read_settings(words[2]);
	image = load_images(words + 3);
	struct instruction last = { 0 };
	uint64_t instructions = 0;
	bool has_jumped = false;
	for (char line[4200]; fgets(line, sizeof line, stdin);) {
		char *space = strchr(line, ' ');
		if (!space || !(line[0] == 'I' || (line[0] >= 'a' && line[0] <= 'z')))
			continue;
		uint64_t value = strtoull(space, NULL, 16);
		*space = '\0';
		// Each turn of a string instruction is reported, but to the CPU's trace it is one.
		if (line[0] == 'I' && value == last.address && last.is_repeated)
			continue;
		if (last.address)
			run(last, value);
		last.address = 0;
		if (line[0] != 'I') {
			has_jumped = add_event(line, value);
			continue;
		}
		arrive(value, has_jumped);
		has_jumped = false;
		last = instruction_at(value);
		instructions++;
	}
	if (last.address)
		run(last, 0);
	printf("%" PRIu64 "\n", instructions);
	return fclose(out) != 0;
}
