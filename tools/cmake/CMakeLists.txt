# What other projects need. The build folder gets the layout of an installed copy, so that one
# relocatable package serves both.
include(CMakePackageConfigHelpers)
include(ndk_add_kernels.cmake)
add_executable(ndk::ndkc ALIAS ndkc)

set(package ${PROJECT_BINARY_DIR}/lib/cmake/ndkernel)
file(MAKE_DIRECTORY ${package} ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/ndk ${PROJECT_BINARY_DIR}/include/ndk SYMBOLIC)
configure_file(${NDK_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h
               ${PROJECT_BINARY_DIR}/include/dlpack/dlpack.h COPYONLY)
configure_file(ndkernelConfig.cmake ${package}/ndkernelConfig.cmake COPYONLY)
configure_file(ndk_add_kernels.cmake ${package}/ndk_add_kernels.cmake COPYONLY)
configure_file(ndkernel.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/ndkernel.pc @ONLY)
write_basic_package_version_file(${package}/ndkernelConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)

# A wheel has a layout of its own.
if(SKBUILD)
  return()
endif()

install(TARGETS ndkc ndk_runtime ndk_runtime_shared ndk_compiler
        RUNTIME DESTINATION bin LIBRARY DESTINATION lib ARCHIVE DESTINATION lib)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ndk ${PROJECT_BINARY_DIR}/include/dlpack
        DESTINATION include)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake ${PROJECT_BINARY_DIR}/lib/pkgconfig
        DESTINATION lib)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ndkernel DESTINATION lib)
install(DIRECTORY ${PROJECT_BINARY_DIR}/third-party DESTINATION share/doc/ndkernel)
install(FILES ../ndkc/completion.bash DESTINATION share/bash-completion/completions RENAME ndkc)
install(DIRECTORY ../editor DESTINATION share/ndkernel)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The ndkernel project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiler and runtime for N-dimensional array kernels")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libdlpack-dev)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish_packages.cmake)
include(CPack)
