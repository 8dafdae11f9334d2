# Defines ndk::ndkc, ndk::runtime, ndk::runtime_shared, ndk::compiler and ndk_add_kernels().
include(${CMAKE_CURRENT_LIST_DIR}/ndk_add_kernels.cmake)

function(_ndk_import_targets)
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

  add_executable(ndk::ndkc IMPORTED)
  add_library(ndk::runtime STATIC IMPORTED)
  add_library(ndk::runtime_shared SHARED IMPORTED)
  add_library(ndk::compiler SHARED IMPORTED)
  set_property(TARGET ndk::ndkc PROPERTY IMPORTED_LOCATION "${prefix}/bin/ndkc")
  foreach(library runtime.a runtime_shared.so compiler.so)
    get_filename_component(name ${library} NAME_WE)
    set_target_properties(ndk::${name} PROPERTIES
      IMPORTED_LOCATION "${prefix}/lib/libndk_${library}"
      INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
    if(CMAKE_CXX_COMPILER_LOADED)
      set_property(TARGET ndk::${name} PROPERTY INTERFACE_COMPILE_FEATURES cxx_std_17)
    endif()
  endforeach()
  # Named in full, so that a project with no C++ of its own links too.
  set_property(TARGET ndk::runtime PROPERTY INTERFACE_LINK_LIBRARIES stdc++ m dl pthread)
endfunction()

if(NOT TARGET ndk::runtime)
  _ndk_import_targets()
endif()
