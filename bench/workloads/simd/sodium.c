#include "driver.h"

#include <sodium.h>

#define SIZE (1 << 16)

void prepare(char **arguments)
{
	check(sodium_init() == 0);
}

void work(void)
{
	crypto_secretbox_easy(output, input, SIZE, input, input);
	crypto_aead_chacha20poly1305_ietf_encrypt(output, NULL, input, SIZE, NULL, 0, NULL, input,
						  input);
	crypto_generichash(output, 32, input, SIZE, NULL, 0);
	for (int i = 0; i < 4; i++)
		check(crypto_scalarmult(output, input, input + 32) == 0);
}
