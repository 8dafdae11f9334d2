find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(ndk_runtime STATIC ${sources})
add_library(ndk::runtime ALIAS ndk_runtime)
target_include_directories(ndk_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ndk_runtime PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# It has a name of its own, so that -lndk_runtime is always the static one. It is never unloaded,
# since its threads never end.
add_library(ndk_runtime_shared SHARED $<TARGET_OBJECTS:ndk_runtime>)
add_library(ndk::runtime_shared ALIAS ndk_runtime_shared)
set_target_properties(ndk_runtime_shared PROPERTIES LINKER_LANGUAGE CXX SOVERSION 0)
target_include_directories(ndk_runtime_shared PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(ndk_runtime_shared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(ndk_runtime_shared PRIVATE -Wl,-z,nodelete -Wl,-Bsymbolic-functions
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
