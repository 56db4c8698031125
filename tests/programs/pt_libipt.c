// Decodes a bare trace with libipt alone: the peer that results and speed are compared with.
//
//	pt_libipt packets|blocks|instructions TRACE [IMAGE]...
//
// The first two print a count of packets or of instructions, and the last each address.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "pt_images.h"

static uint64_t count_packets(const struct pt_config *config)
{
	struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
	struct pt_packet packet;
	uint64_t count = 0;
	while (pt_pkt_sync_forward(decoder) >= 0)
		while (pt_pkt_next(decoder, &packet, sizeof packet) >= 0)
			count++;
	return count;
}

static uint64_t count_in_blocks(const struct pt_config *config, struct pt_image *image)
{
	struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
	struct pt_block block;
	struct pt_event event;
	uint64_t count = 0;
	pt_blk_set_image(decoder, image);
	for (int status; (status = pt_blk_sync_forward(decoder)) >= 0;) {
		while (status >= 0) {
			block.ninsn = 0;
			status = status & pts_event_pending
					 ? pt_blk_event(decoder, &event, sizeof event)
					 : pt_blk_next(decoder, &block, sizeof block);
			count += block.ninsn;
		}
	}
	return count;
}

static void print_instructions(const struct pt_config *config, struct pt_image *image)
{
	struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
	struct pt_insn instruction;
	struct pt_event event;
	pt_insn_set_image(decoder, image);
	for (int status; (status = pt_insn_sync_forward(decoder)) >= 0;) {
		while (status >= 0) {
			instruction.iclass = ptic_error;
			status = status & pts_event_pending
					 ? pt_insn_event(decoder, &event, sizeof event)
					 : pt_insn_next(decoder, &instruction, sizeof instruction);
			if (instruction.iclass != ptic_error)
				printf("%" PRIx64 "\n", instruction.ip);
		}
	}
}

int main(int count, char **words)
{
	struct stat status;
	int fd = count > 2 ? open(words[2], O_RDONLY) : -1;
	if (fd < 0 || fstat(fd, &status) != 0)
		errx(2, "wrong usage");
	struct pt_config config;
	pt_config_init(&config);
	config.begin = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	config.end = config.begin + status.st_size;
	struct pt_image *image = load_images(words + 3);
	if (strcmp(words[1], "instructions") == 0)
		print_instructions(&config, image);
	else
		printf("%" PRIu64 "\n", strcmp(words[1], "packets") == 0
						? count_packets(&config)
						: count_in_blocks(&config, image));
	return 0;
}
