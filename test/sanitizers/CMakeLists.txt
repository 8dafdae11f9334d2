# A project of its own, which run.py builds: it compiles only the code that each program tests.
cmake_minimum_required(VERSION 3.25)
project(ndkernel_sanitizers LANGUAGES C CXX)

find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(fmt REQUIRED)
find_package(GTest REQUIRED)
find_package(ZLIB REQUIRED)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
include_directories(${root} ${root}/include)
add_compile_options(-O1 -gline-tables-only -fno-omit-frame-pointer -ffp-contract=off
                    -D_GLIBCXX_ASSERTIONS)
add_link_options(-B/usr/lib/llvm-22/bin -fuse-ld=lld)

# The files that match the patterns, which start at the root.
function(add_program name sanitizers)
  list(TRANSFORM ARGN PREPEND ${root}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  # Its functions would call themselves, outside a shared library that hides them.
  list(FILTER sources EXCLUDE REGEX older_glibc)
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE -fsanitize=${sanitizers} -fno-sanitize-recover=all)
  target_link_options(${name} PRIVATE -fsanitize=${sanitizers})
  target_link_libraries(${name} PRIVATE fmt::fmt)
  target_precompile_headers(${name} PRIVATE
    <algorithm> <functional> <map> <memory> <set> <span> <unordered_map> <variant> <fmt/format.h>)
endfunction()

add_program(fuzz_source fuzzer,address,undefined
  test/sanitizers/fuzz_source.cpp
  compiler/support/*.cpp compiler/syntax/*.cpp compiler/ir/*.cpp compiler/sema/*.cpp
  compiler/analysis/safety/*.cpp compiler/driver/instance.cpp
  runtime/support/types.cpp runtime/descriptor/message.cpp runtime/support/number.cpp
  runtime/descriptor/size_expr.cpp runtime/support/fork_delay.cpp)
target_include_directories(fuzz_source SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS}/polly)
target_link_libraries(fuzz_source PRIVATE ${LLVM_LIBRARY_DIR}/libPollyISL.a)
# The dictionary gives the words that tracing comparisons would find slowly.
target_compile_options(fuzz_source PRIVATE -fno-sanitize-coverage=trace-cmp)

add_program(fuzz_readers fuzzer,address,undefined
  test/sanitizers/fuzz_readers.cpp
  tools/ndkc/*_format.cpp tools/ndkc/host_array.cpp tools/ndkc/literal.cpp tools/ndkc/np?.cpp
  tools/ndkc/zip.cpp compiler/driver/atomic_file.cpp compiler/support/text.cpp
  compiler/ir/*.cpp runtime/support/fork_delay.cpp
  runtime/support/types.cpp runtime/support/number.cpp)
target_link_libraries(fuzz_readers PRIVATE ZLIB::ZLIB)

# The unit tests that start threads, over the whole compiler and the mock driver.
add_program(threads thread
  compiler/*/*.cpp compiler/*/*/*.cpp runtime/*/*.cpp
  test/unit/driver/*.cpp test/unit/mock_gpu/*.cpp test/unit/runtime/call_test.cpp)
file(GLOB dlpack ${root}/build/venv/lib/python3*/site-packages/tvm_ffi/include)
llvm_map_components_to_libnames(llvm_libraries
  NVPTXCodeGen NVPTXDesc NVPTXInfo nativecodegen orcjit passes bitreader linker)
target_compile_options(threads PRIVATE -O0)
target_include_directories(threads SYSTEM PRIVATE
  ${dlpack} ${LLVM_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS}/polly)
target_link_libraries(threads PRIVATE
  ${llvm_libraries} ${LLVM_LIBRARY_DIR}/libPollyISL.a sleef GTest::gtest_main)
# The tests of the mock driver have an operator new of their own.
target_link_options(threads PRIVATE -Wl,--build-id -fno-sanitize-link-c++-runtime)
# Two of the files hold the same tests, for different devices.
set_source_files_properties(${root}/test/unit/mock_gpu/gpu_test.cpp PROPERTIES
  COMPILE_DEFINITIONS OnDevice=OnMockDevice SKIP_PRECOMPILE_HEADERS ON)

add_library(ndk_mock_cuda MODULE ${root}/test/support/runtime/mock_cuda.cpp)
target_compile_options(ndk_mock_cuda PRIVATE -fsanitize=thread)
target_link_options(ndk_mock_cuda PRIVATE -Wl,-soname,libcuda.so.1)
add_dependencies(threads ndk_mock_cuda)
