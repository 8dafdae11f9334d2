find_package(fmt REQUIRED)
find_package(GTest REQUIRED)

# One program for each folder of unit/.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/unit unit/*)
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS unit/${suite}/*.cpp)
  if(sources)
    add_executable(test_${suite} ${sources})
    target_link_libraries(test_${suite} PRIVATE ndk::compiler fmt::fmt GTest::gtest_main)
    # Optimising a test costs more time than it saves, unless the test itself computes.
    if(NOT suite STREQUAL property)
      target_compile_options(test_${suite} PRIVATE -O0)
    endif()
  endif()
endforeach()

# From the root of the checkout, where tests are run, so that a packed build finds it too.
target_compile_definitions(test_analysis PRIVATE NDK_WORKLOADS="test/workloads")

if(TARGET test_ndkc)
  target_link_libraries(test_ndkc PRIVATE ndk_cli)
endif()

# Without sanitizers, for a short run. sanitizers/CMakeLists.txt builds them for long ones.
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  foreach(fuzzer IN ITEMS fuzz_readers fuzz_source)
    add_executable(${fuzzer} sanitizers/${fuzzer}.cpp)
    target_compile_options(${fuzzer} PRIVATE -O0 -fsanitize=fuzzer)
    target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(${fuzzer} PRIVATE ndk_cli)
  endforeach()
endif()

add_subdirectory(support/runtime)
