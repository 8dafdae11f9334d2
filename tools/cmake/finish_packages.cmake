# Runs before CPack packs. A .deb depends on other packages, and a tarball brings what it needs.
set(root ${CPACK_TEMPORARY_DIRECTORY})
if(CPACK_GENERATOR STREQUAL "DEB")
  # It belongs to libdlpack-dev, whose older version is enough for generated headers.
  file(REMOVE_RECURSE ${root}/usr/include/dlpack)
  return()
endif()

# Every Linux has its own C and C++ libraries, and zlib.
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${root}/bin/ndkc
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so"
  RESOLVED_DEPENDENCIES_VAR libraries)
list(FILTER libraries EXCLUDE REGEX "/libndk_[^/]*$")
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME)
  file(COPY_FILE ${library} ${root}/lib/${name})
endforeach()
