cmake_minimum_required(VERSION 3.25)
if(SKBUILD)
  include(tools/python/compiler.cmake)
endif()
project(ndkernel VERSION 0.1.0 LANGUAGES C CXX)

option(NDK_BUILD_TESTS "Build the test programs" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# One RUNPATH serves the build tree, an installed copy and the wheel. To make room for rewriting it
# at install time, CMake would add empty entries, which the loader takes for the current folder.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN/../lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# Contraction is off so that constant folding and the interpreter round after every operation.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
                    -ffunction-sections -fdata-sections -fno-semantic-interposition)
add_link_options(-B/usr/lib/llvm-22/bin -fuse-ld=lld -Wl,--gc-sections -Wl,--build-id)

# Debian's DLPack is too old, so its header comes from the apache-tvm-ffi wheel: tools/setup puts
# that in build/venv, and pip puts it in the environment that builds our wheel.
file(GLOB dlpack_hints ${PROJECT_SOURCE_DIR}/build/venv/lib/python3*/site-packages/tvm_ffi/include)
find_path(NDK_DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED
          HINTS ${dlpack_hints} PATH_SUFFIXES tvm_ffi/include
          DOC "The folder that holds dlpack/dlpack.h, version 1.0 or later")
include_directories(SYSTEM ${NDK_DLPACK_INCLUDE_DIR})

include(tools/cmake/third_party.cmake)
add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(tools/ndkc)
add_subdirectory(tools/python)
add_subdirectory(tools/cmake)
if(NDK_BUILD_TESTS)
  add_subdirectory(test)
endif()
