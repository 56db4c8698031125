// The layouts are from the Intel SDM, volume 3, "Trace Packets and Data Types".
#include "pt/decode/packet.h"
#include "unit.h"

#define PSB "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"

static struct packet expect(struct packet_reader *reader, enum packet_kind kind, uint64_t value)
{
	struct packet packet = packet_next(reader);
	assert_string_equal(packet_name(packet.kind), packet_name(kind));
	assert_int_equal(packet.value, value);
	return packet;
}

TEST(packets_have_their_sizes_and_payloads)
{
	const struct {
		struct bytes bytes;
		enum packet_kind kind;
		uint64_t value;
	} cases[] = {
		{ BYTES("\0"), PACKET_PAD, 0 },
		{ BYTES(PSB), PACKET_PSB, 0 },
		{ BYTES("\x02\x23"), PACKET_PSBEND, 0 },
		{ BYTES("\x1a"), PACKET_TNT, 0xd },
		{ BYTES("\x02\xa3\x01\0\0\0\0\x80"), PACKET_TNT, 0x800000000001 },
		{ BYTES("\x31\x34\x12"), PACKET_PGE, 0x1234 },
		{ BYTES("\x01"), PACKET_PGD, 0 },
		{ BYTES("\x99\x01"), PACKET_MODE, MODE_EXEC_64_BIT },
		{ BYTES("\x19\x01\x02\x03\x04\x05\x06\x07"), PACKET_TSC, 0x07060504030201 },
		{ BYTES("\x59\xfe"), PACKET_MTC, 0xfe },
		{ BYTES("\x02\x73\x34\x12\0\x05\x01"), PACKET_TMA, 0x1051234 },
		{ BYTES("\x02\x03\x24\0"), PACKET_CBR, 36 },
		{ BYTES("\xfb"), PACKET_CYC, 31 },
		{ BYTES("\x0f\x03\x02"), PACKET_CYC, 1 + (1 << 5) + (1 << 12) },
		{ BYTES("\x02\xf3"), PACKET_OVF, 0 },
		{ BYTES("\x02\x83"), PACKET_STOP, 0 },
		{ BYTES("\x02\xc8\x01\0\0\0\x80"), PACKET_VMCS, 0x8000000001000 },
		{ BYTES("\x02\x12\x01\x02\x03\x04"), PACKET_PTW, 0x04030201 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct packet_reader reader = packets_over(cases[i].bytes, false);
		expect(&reader, cases[i].kind, cases[i].value);
		assert_int_equal(reader.rest.left, 0);
		for (size_t size = 0; size < cases[i].bytes.size; size++) {
			reader = packets_over(bytes_slice(cases[i].bytes, 0, size), false);
			expect(&reader, PACKET_END, 0);
		}
	}
}

TEST(addresses_are_compressed_against_the_last)
{
	struct packet_reader reader = packets_over(
		BYTES("\xcd\x88\x77\x66\x55\x44\x33\x22\x11\x2d\xaa\xaa\x0d\x5d\xbb\xbb\xbb\xbb"
		      "\x8d\x01\0\0\0\0\x80\x6d\x01\0\0\0\0\x80" PSB "\x2d\x34\x12"),
		false);
	expect(&reader, PACKET_TIP, 0x1122334455667788);
	expect(&reader, PACKET_TIP, 0x112233445566aaaa);
	assert_false(expect(&reader, PACKET_TIP, 0).has_address);
	expect(&reader, PACKET_FUP, 0x11223344bbbbbbbb);
	expect(&reader, PACKET_TIP, 0x1122800000000001);
	expect(&reader, PACKET_TIP, 0xffff800000000001);
	expect(&reader, PACKET_PSB, 0);
	expect(&reader, PACKET_TIP, 0x1234);
}

TEST(a_block_item_is_a_tnt_outside_its_block)
{
	struct packet_reader reader =
		packets_over(BYTES("\x02\x63\x81\x04\x07\0\0\0\x02\x33\x04"), false);
	expect(&reader, PACKET_BBP, 0x81);
	expect(&reader, PACKET_BIP, 7);
	expect(&reader, PACKET_BEP, 0);
	expect(&reader, PACKET_TNT, 2);
}

TEST(decoding_goes_on_at_the_psb_after_a_bad_packet)
{
	struct packet_reader reader = packets_over(BYTES("\xad\x02\x82" PSB "\x02\x23"), false);
	expect(&reader, PACKET_BAD, 0);
	assert_true(packet_sync(&reader));
	expect(&reader, PACKET_PSB, 0);
	expect(&reader, PACKET_PSBEND, 0);
	assert_false(packet_sync(&reader));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packets_have_their_sizes_and_payloads),
		cmocka_unit_test(addresses_are_compressed_against_the_last),
		cmocka_unit_test(a_block_item_is_a_tnt_outside_its_block),
		cmocka_unit_test(decoding_goes_on_at_the_psb_after_a_bad_packet),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
