// For each line of hexadecimal bytes, prints the length of the instruction and how it branches.
#include <stdio.h>
#include <stdlib.h>

#include "pt/decode/x86.h"

int main(int count, char **words)
{
	static const int kinds[BRANCH_KIND_COUNT] = {
		[BRANCH_CALL] = 1,     [BRANCH_INDIRECT_CALL] = 1, [BRANCH_RETURN] = 2,
		[BRANCH_JUMP] = 3,     [BRANCH_INDIRECT_JUMP] = 3, [BRANCH_CONDITIONAL] = 4,
		[BRANCH_FAR_CALL] = 5,
	};
	enum x86_mode mode = count > 1 && strcmp(words[1], "32") == 0 ? X86_32_BIT : X86_64_BIT;
	for (char line[100]; fgets(line, sizeof line, stdin);) {
		uint8_t bytes[X86_LONGEST] = { 0 };
		char *at = line;
		for (size_t i = 0; i < sizeof bytes; i++)
			bytes[i] = strtoul(at, &at, 16);
		struct x86_instruction found =
			x86_decode((struct bytes){ bytes, sizeof bytes }, mode);
		printf("%d %d\n", found.length, kinds[found.branch]);
	}
	return 0;
}
