// Templates, lambdas, local classes and exceptions, for comparing debug information with llvm.
#include <algorithm>
#include <stdexcept>
#include <vector>

namespace shapes
{
template <typename T> struct Pile {
	std::vector<T> items;

	__attribute__((noinline)) T weigh(T limit)
	{
		struct Scale {
			__attribute__((noinline)) static T read(const std::vector<T> &all)
			{
				return all.at(all.size() / 2);
			}
		};
		auto nearer = [limit](T a, T b) __attribute__((noinline))
		{
			return std::max(a, limit) < std::max(b, limit);
		};
		std::sort(items.begin(), items.end(), nearer);
		if (items.empty())
			throw std::length_error("empty");
		return Scale::read(items);
	}
};

__attribute__((noinline)) int fill(int count)
{
	Pile<int> pile;
	for (int i = 0; i < count; i++)
		pile.items.push_back(i * 7 % 5);
	return pile.weigh(count);
}

__attribute__((noinline)) int fill(double share)
{
	return fill(int(share * 10)) + 1;
}
} // namespace shapes

int main(int argc, char **)
{
	return shapes::fill(argc) + shapes::fill(argc / 2.0);
}
