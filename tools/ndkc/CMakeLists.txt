find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(ZLIB REQUIRED)

# All but main(), so that unit tests can link it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(ndk_cli STATIC ${sources})
target_link_libraries(ndk_cli PUBLIC ndk::compiler fmt::fmt PRIVATE ZLIB::ZLIB)

add_executable(ndkc main.cpp)
target_compile_definitions(ndkc PRIVATE NDK_VERSION="${PROJECT_VERSION}")
target_link_libraries(ndkc PRIVATE ndk_cli CLI11::CLI11)
