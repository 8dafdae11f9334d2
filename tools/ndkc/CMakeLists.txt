find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

# Static, so that ndkc needs neither library where it is installed.
find_library(NDK_MINIZIP_LIBRARY libminizip.a REQUIRED)
find_library(NDK_ZLIB_LIBRARY libz.a REQUIRED)

# All but main(), so that unit tests can link it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(ndk_cli STATIC ${sources})
target_link_libraries(ndk_cli PUBLIC ndk::compiler fmt::fmt
                              PRIVATE ${NDK_MINIZIP_LIBRARY} ${NDK_ZLIB_LIBRARY})

add_executable(ndkc main.cpp)
target_compile_definitions(ndkc PRIVATE NDK_VERSION="${PROJECT_VERSION}")
target_link_libraries(ndkc PRIVATE ndk_cli CLI11::CLI11)
