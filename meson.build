project('unspool', 'c',
  version: '1.1.0',
  license: 'MIT',
  meson_version: '>= 0.62',
  default_options: ['c_std=gnu11', 'warning_level=2', 'optimization=2', 'debug=true'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wshadow', '-Wmissing-prototypes', '-Wvla',
  # Tables of options and descriptors leave their trailing members zero on purpose.
  '-Wno-missing-field-initializers',
  language: 'c',
)

if get_option('libfuzzer')
  add_project_arguments('-fsanitize=fuzzer-no-link', '-fno-sanitize-recover=all', language: 'c')
endif

# It comes only as an archive, of which Debian has a second build for shared libraries.
iberty = cc.find_library('iberty_pic', required: false)
library_deps = [
  dependency('threads'),
  dependency('libelf'),
  dependency('libzstd'),
  dependency('liblzma'),
  dependency('yajl', include_type: 'system'),
  dependency('zlib'),
  cc.find_library('deflate'),
  iberty.found() ? iberty : cc.find_library('iberty'),
  cc.find_library('m'),
  dependency('dl'),
]

# The program is written for these CPUs, and only clang compiles it.
bpf_cpu = {'x86_64': 'x86', 'aarch64': 'arm64'}.get(host_machine.cpu_family(), '')
wants_bpf = get_option('bpf').require(bpf_cpu != '' and host_machine.endian() == 'little',
  error_message: 'the BPF sampler is for x86-64 and AArch64')
bpf_clang = find_program('clang', native: true, required: wants_bpf)
libbpf = dependency('libbpf', version: '>= 1.0', include_type: 'system',
  required: wants_bpf.require(bpf_clang.found()))

optional_deps = {
  'BPF': libbpf,
  'LIBIPT': cc.find_library('ipt', has_headers: 'intel-pt.h', required: get_option('intel_pt')),
  'CAPSTONE': dependency('capstone', include_type: 'system', required: get_option('disassembly')),
}
foreach name, dep : optional_deps
  add_project_arguments('-DHAVE_@0@=@1@'.format(name, dep.found().to_int()), language: 'c')
  library_deps += dep
endforeach
# These two are loaded on demand, since they pull in some thirty libraries. Only their headers are needed.
has_debuginfod = cc.has_header('elfutils/debuginfod.h', required: get_option('debuginfod'))
add_project_arguments('-DHAVE_DEBUGINFOD=@0@'.format(has_debuginfod.to_int()), language: 'c')
has_curl = cc.has_header('curl/curl.h', required: get_option('push'))
add_project_arguments('-DHAVE_CURL=@0@'.format(has_curl.to_int()), language: 'c')

subdir('viewer')
subdir('src')
subdir('preload')

unspool = executable('unspool', command_sources,
  include_directories: private_includes,
  link_with: libunspool,
  link_depends: heap_preload,
  install: true,
)

subdir('packaging')
cmocka = dependency('cmocka', required: get_option('tests'))
if cmocka.found()
  subdir('tests')
endif
if cmocka.found() or get_option('libfuzzer')
  subdir('fuzz')
endif
