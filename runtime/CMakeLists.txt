find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ndk_runtime STATIC ${sources})
add_library(ndk::runtime ALIAS ndk_runtime)
target_include_directories(ndk_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ndk_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
