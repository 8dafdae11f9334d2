find_package(LLVM 22.1 REQUIRED CONFIG HINTS /usr/lib/llvm-22)
find_package(fmt REQUIRED)
find_library(NDK_SLEEF_LIBRARY sleef REQUIRED)

# One shared library holds the compiler, the runtime, LLVM and isl. It exports our names alone, so
# that it loads beside libraries that bring their own LLVM.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ndk_compiler SHARED ${sources})
add_library(ndk::compiler ALIAS ndk_compiler)
set_target_properties(ndk_compiler PROPERTIES SOVERSION 0)
target_include_directories(ndk_compiler PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                               $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_include_directories(ndk_compiler SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS}
                                                       ${LLVM_INCLUDE_DIRS}/polly)

llvm_map_components_to_libnames(llvm_libraries
  NVPTXCodeGen NVPTXDesc NVPTXInfo nativecodegen orcjit passes bitreader linker)
target_link_libraries(ndk_compiler PRIVATE
  $<LINK_LIBRARY:WHOLE_ARCHIVE,ndk_runtime> ${llvm_libraries} ${LLVM_LIBRARY_DIR}/libPollyISL.a
  fmt::fmt ${NDK_SLEEF_LIBRARY})
target_link_options(ndk_compiler PRIVATE
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map -Wl,--as-needed
  -Wl,-Bsymbolic-functions)
