# Runs before CPack packs, and takes out the files that are others' to ship.
file(GLOB_RECURSE foreign "${CPACK_TEMPORARY_DIRECTORY}/libdevice.10.bc")
if(CPACK_GENERATOR STREQUAL "DEB")
  # It belongs to libdlpack-dev, whose older version is enough for generated headers.
  list(APPEND foreign "${CPACK_TEMPORARY_DIRECTORY}/usr/include/dlpack")
endif()
if(foreign)
  file(REMOVE_RECURSE ${foreign})
endif()
