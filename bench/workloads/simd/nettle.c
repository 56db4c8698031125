#include "driver.h"

#include <nettle/nettle-meta.h>

#define SIZE (1 << 16)

static uint8_t context[1 << 14] __attribute__((aligned(64)));

void prepare(char **arguments)
{
}

void work(void)
{
	const struct nettle_hash *hashes[] = { &nettle_sha1, &nettle_sha256, &nettle_sha512,
					       &nettle_sha3_256, &nettle_md5 };
	for (const struct nettle_aead *const *each = nettle_get_aeads(); *each; each++) {
		(*each)->set_encrypt_key(context, input);
		(*each)->set_nonce(context, input);
		(*each)->encrypt(context, SIZE, output, input);
	}
	for (int i = 0; i < 5; i++) {
		hashes[i]->init(context);
		hashes[i]->update(context, SIZE, input);
	}
}
