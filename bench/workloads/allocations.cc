// Builds and drops maps of strings, which takes an allocation for every few hundred instructions.
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

int main(int, char **words)
{
	size_t sum = 0;
	unsigned random = 1;
	for (int rounds = atoi(words[1]); rounds--;) {
		std::map<std::string, std::vector<int>> index;
		for (int i = 0; i < 10000; i++) {
			random = random * 1664525 + 1013904223;
			index["a key too long to be inline " + std::to_string(random >> 20)]
				.push_back(i);
		}
		sum += index.size();
	}
	printf("%zu\n", sum);
}
