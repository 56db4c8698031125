#include "driver.h"

#include <gcrypt.h>

#define SIZE (1 << 16)

void prepare(char **arguments)
{
	check(gcry_check_version(NULL));
}

void work(void)
{
	static const int ciphers[][2] = { { GCRY_CIPHER_AES256, GCRY_CIPHER_MODE_GCM },
					  { GCRY_CIPHER_CHACHA20, GCRY_CIPHER_MODE_POLY1305 },
					  { GCRY_CIPHER_CAMELLIA256, GCRY_CIPHER_MODE_CTR },
					  { GCRY_CIPHER_SERPENT256, GCRY_CIPHER_MODE_CTR },
					  { GCRY_CIPHER_TWOFISH, GCRY_CIPHER_MODE_CTR } };
	static const int digests[] = { GCRY_MD_SHA1, GCRY_MD_SHA256, GCRY_MD_SHA512,
				       GCRY_MD_BLAKE2B_512, GCRY_MD_CRC32 };
	for (int i = 0; i < 5; i++) {
		gcry_cipher_hd_t cipher;
		check(!gcry_cipher_open(&cipher, ciphers[i][0], ciphers[i][1], 0));
		check(!gcry_cipher_setkey(cipher, input, 32));
		check(!gcry_cipher_encrypt(cipher, output, SIZE, input, SIZE));
		gcry_cipher_close(cipher);
		gcry_md_hash_buffer(digests[i], output, input, SIZE);
	}
}
