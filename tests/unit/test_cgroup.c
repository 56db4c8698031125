#include "record/cgroup.h"
#include "unit.h"

#define ID "0123456789ab0123456789abcdef0123456789abcdef0123456789abcdef0123"

TEST(each_runtime_names_its_containers_in_its_own_way)
{
	static const char *const cases[][2] = {
		{ "0::/system.slice/docker-" ID ".scope\n", "0123456789ab" },
		{ "4:cpu:/docker/" ID "\n0::/\n", "0123456789ab" },
		{ "0::/machine.slice/libpod-" ID ".scope/container\n", "0123456789ab" },
		{ "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" ID ".scope\n",
		  "0123456789ab" },
		{ "0::/lxc.payload.web/system.slice/nginx.service\n", "web" },
		{ "0::/lxc.payload.web/docker/" ID "\n", "0123456789ab" },
		{ "0::/machine.slice/systemd-nspawn@db.service/payload\n", "db" },
		{ "0::/machine.slice/libpod-conmon-" ID ".scope\n", "" },
		{ "0::/user.slice/user-1000.slice/session-2.scope\n", "" },
		{ "0::/" ID "0\n", "" },
		{ "", "" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(container_in(cases[i][0]).text, cases[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_runtime_names_its_containers_in_its_own_way),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
