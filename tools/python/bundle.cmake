# Runs at install time: copies the shared libraries that `programs` need into `destination`, under
# the names that the loader asks for. Every Linux has its own C and C++ libraries, and zlib.
file(GET_RUNTIME_DEPENDENCIES
  EXECUTABLES ${programs}
  PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+|z)\\.so"
  RESOLVED_DEPENDENCIES_VAR libraries)
foreach(library IN LISTS libraries)
  get_filename_component(name ${library} NAME)
  get_filename_component(file ${library} REALPATH)
  if(NOT name MATCHES "^libndk_")
    file(INSTALL ${file} DESTINATION ${destination} RENAME ${name})
  endif()
endforeach()
