# The package `ndkernel`. In a build tree it is importable from build/python.
if(NOT Python_EXECUTABLE AND EXISTS ${PROJECT_BINARY_DIR}/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_BINARY_DIR}/venv/bin/python)
endif()
find_package(Python 3.11 COMPONENTS Interpreter Development.Module NumPy)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir ERROR_QUIET
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG QUIET)
endif()
if(NOT nanobind_FOUND)
  if(SKBUILD)
    message(FATAL_ERROR "The Python package needs Python's headers, NumPy and nanobind")
  endif()
  message(STATUS "Skipping the Python package: no Python with NumPy and nanobind")
  return()
endif()

set(package ${PROJECT_BINARY_DIR}/python/ndkernel)

file(GLOB sources CONFIGURE_DEPENDS extension/*.cpp)
nanobind_add_module(ndkernel_python NB_STATIC NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
set_target_properties(ndkernel_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN/lib)
target_compile_definitions(ndkernel_python PRIVATE NDK_VERSION="${PROJECT_VERSION}")
# A call passes through many small functions, and what it costs is mostly the code that it touches.
target_compile_definitions(ndkernel_python PRIVATE NDEBUG)
if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  target_compile_options(ndkernel_python PRIVATE -flto -fno-plt)
  target_link_options(ndkernel_python PRIVATE -flto)
endif()
target_link_libraries(ndkernel_python PRIVATE ndk::compiler Python::NumPy ${CMAKE_DL_LIBS})

file(MAKE_DIRECTORY ${package})
file(GLOB scripts CONFIGURE_DEPENDS ndkernel/*.py ndkernel/*.pyi ndkernel/py.typed)
foreach(script IN LISTS scripts)
  cmake_path(GET script FILENAME name)
  file(CREATE_LINK ${script} ${package}/${name} SYMBOLIC)
endforeach()

# The wheel: ndkernel/ holds the package, with ndkc in bin/ and every library in lib/.
if(TARGET ndkc)
  set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
  set_property(TARGET ndk_compiler APPEND PROPERTY INSTALL_RPATH $ORIGIN)
  set_property(TARGET ndkc APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)
  install(FILES ${scripts} DESTINATION ndkernel ${in_wheel})
  install(FILES _ndkernel_ndkc.py DESTINATION . ${in_wheel})
  install(TARGETS ndkernel_python LIBRARY DESTINATION ndkernel ${in_wheel})
  install(TARGETS ndk_compiler LIBRARY DESTINATION ndkernel/lib ${in_wheel} NAMELINK_SKIP)
  install(TARGETS ndkc RUNTIME DESTINATION ndkernel/bin ${in_wheel})
  if(SKBUILD)
    install(FILES ../ndkc/completion.bash RENAME ndkc
            DESTINATION ${SKBUILD_DATA_DIR}/share/bash-completion/completions ${in_wheel})
  endif()
  install(CODE "
    set(programs $<TARGET_FILE:ndkc>)
    set(destination \${CMAKE_INSTALL_PREFIX}/ndkernel/lib)
    include(${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake)" ${in_wheel})
endif()
