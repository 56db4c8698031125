#include "driver.h"

#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

#define SIZE (1 << 18)

static EVP_PKEY *keys[2];

void prepare(char **arguments)
{
	keys[0] = EVP_RSA_gen(2048);
	keys[1] = EVP_EC_gen("P-256");
}

void work(void)
{
	const EVP_CIPHER *ciphers[] = { EVP_aes_128_gcm(),	EVP_aes_256_gcm(),
					EVP_aes_128_cbc(),	EVP_aes_128_ctr(),
					EVP_aes_128_xts(),	EVP_aes_128_ocb(),
					EVP_chacha20_poly1305() };
	const EVP_MD *digests[] = { EVP_sha1(), EVP_sha256(), EVP_sha512(), EVP_sha3_256() };
	for (int i = 0, size; i < 2 * 7; i++) {
		EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
		check(EVP_CipherInit(context, ciphers[i / 2], input, input, i % 2));
		check(EVP_CipherUpdate(context, output, &size, input, SIZE));
		EVP_CIPHER_CTX_free(context);
	}
	for (int i = 0; i < 4; i++)
		check(EVP_Digest(input, SIZE / 2, output, NULL, digests[i], NULL));
	for (int i = 0; i < 2; i++) {
		size_t size = SIZE;
		EVP_MD_CTX *context = EVP_MD_CTX_new();
		check(EVP_DigestSignInit(context, NULL, EVP_sha256(), NULL, keys[i]));
		check(EVP_DigestSign(context, output, &size, input, 64));
		EVP_MD_CTX_free(context);
	}
}
