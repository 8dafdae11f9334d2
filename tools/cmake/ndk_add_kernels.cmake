include_guard(GLOBAL)
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

# ndk_add_kernels(<target> <file.ndk>... [DEFINE <name=value>...] [TARGETS <cuda|cpu>...]
#                 [ARCH <sm_NN>] [SHARED_RUNTIME] [VJP])
#
# Compiles each file with ndkc whenever it or an import changes, links the object and the runtime
# into <target>, and lets <target> and those that link it include "<file>.h".
function(ndk_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SHARED_RUNTIME;VJP" "ARCH" "DEFINE;TARGETS")
  if(NOT TARGET ${target} OR NOT arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "ndk_add_kernels takes a target, and then one or more .ndk files")
  endif()

  set(flags)
  foreach(definition IN LISTS arg_DEFINE)
    list(APPEND flags -D ${definition})
  endforeach()
  if(arg_TARGETS)
    list(JOIN arg_TARGETS "," targets)
    list(APPEND flags --target ${targets})
  endif()
  if(arg_ARCH)
    list(APPEND flags --arch ${arg_ARCH})
  endif()

  if(arg_VJP)
    list(APPEND flags --vjp)
  endif()

  get_target_property(target_folder ${target} BINARY_DIR)
  set(folder "${target_folder}/${target}_kernels")
  file(MAKE_DIRECTORY "${folder}")
  foreach(file IN LISTS arg_UNPARSED_ARGUMENTS)
    _ndk_add_kernel_file(${target} "${file}" "${folder}" "${flags}")
  endforeach()

  set(runtime ndk::runtime)
  if(arg_SHARED_RUNTIME)
    set(runtime ndk::runtime_shared)
  endif()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  # Set as properties, which leaves the project free to use either form of target_link_libraries.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${runtime} m)
  set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${runtime} m)
  # A library of kernels alone has no source that would tell CMake how to link it.
  get_target_property(type ${target} TYPE)
  get_target_property(language ${target} LINKER_LANGUAGE)
  if(NOT language AND NOT type STREQUAL "EXECUTABLE")
    if(CMAKE_CXX_COMPILER_LOADED)
      set_property(TARGET ${target} PROPERTY LINKER_LANGUAGE CXX)
    else()
      set_property(TARGET ${target} PROPERTY LINKER_LANGUAGE C)
    endif()
  endif()
endfunction()

function(_ndk_add_kernel_file target file folder flags)
  get_filename_component(source "${file}" ABSOLUTE)
  get_filename_component(stem "${file}" NAME_WLE)
  get_property(stems TARGET ${target} PROPERTY NDK_KERNEL_FILES)
  list(FIND stems "${stem}" position)
  if(position GREATER_EQUAL 0)
    message(FATAL_ERROR "${target} has two kernel files that would both give ${stem}.h")
  endif()
  set_property(TARGET ${target} APPEND PROPERTY NDK_KERNEL_FILES "${stem}")

  set(outputs "${folder}/${stem}.o" "${folder}/${stem}.h")
  set(imports)
  if(POLICY CMP0116)  # From CMake 3.20 on, Makefiles can follow a depfile too.
    set(imports DEPFILE "${folder}/${stem}.d")
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ndk::ndkc compile "${file}" -o "${folder}/${stem}.o" ${flags}
            --depfile "${folder}/${stem}.d"
    DEPENDS "${source}" ndk::ndkc
    ${imports}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling kernels ${file}"
    VERBATIM)
  set_property(TARGET ${target} APPEND PROPERTY SOURCES ${outputs})

  # A command is seen only by the targets of its own folder.
  get_target_property(target_folder ${target} BINARY_DIR)
  if(NOT target_folder STREQUAL CMAKE_CURRENT_BINARY_DIR)
    list(LENGTH stems count)
    add_custom_target(${target}_kernels_${count} DEPENDS ${outputs})
    add_dependencies(${target} ${target}_kernels_${count})
    set_source_files_properties(${outputs} TARGET_DIRECTORY ${target} PROPERTIES GENERATED ON)
  endif()
endfunction()
