# Gathers what others wrote and our packages carry: libdevice in lib/ndkernel/ of the build folder,
# and the notices of all such code in third-party/. Whatever this machine lacks is left out.
file(GLOB site ${PROJECT_SOURCE_DIR}/build/venv/lib/python3*/site-packages)
find_path(nvvm nvidia/cu13/nvvm/libdevice/libdevice.10.bc HINTS ${site} NO_CACHE)
find_path(nanobind nanobind/ext/robin_map/include/tsl/robin_map.h HINTS ${site} NO_CACHE)
set(notices ${PROJECT_BINARY_DIR}/third-party)
file(MAKE_DIRECTORY ${notices} ${PROJECT_BINARY_DIR}/lib/ndkernel)

function(add_notice name pattern)
  file(GLOB found ${pattern})
  foreach(file IN LISTS found)
    configure_file(${file} ${notices}/${name}.txt COPYONLY NO_SOURCE_PERMISSIONS)
  endforeach()
endfunction()

# For code whose notice is the comment at the top of a header.
function(add_notice_from_header name header)
  file(READ ${header} text)
  string(FIND "${text}" "*/" length)
  string(SUBSTRING "${text}" 0 ${length} text)
  file(WRITE ${notices}/${name}.txt "${text}*/\n")
endfunction()

if(nvvm)
  configure_file(${nvvm}/nvidia/cu13/nvvm/libdevice/libdevice.10.bc
                 ${PROJECT_BINARY_DIR}/lib/ndkernel COPYONLY NO_SOURCE_PERMISSIONS)
  add_notice(libdevice ${nvvm}/nvidia_nvvm-*.dist-info/licenses/License.txt)
endif()
if(nanobind)
  add_notice(nanobind ${nanobind}/nanobind-*.dist-info/licenses/LICENSE)
  add_notice_from_header(robin-map ${nanobind}/nanobind/ext/robin_map/include/tsl/robin_map.h)
endif()
add_notice_from_header(dlpack ${NDK_DLPACK_INCLUDE_DIR}/dlpack/dlpack.h)
add_notice(cli11 /usr/share/doc/libcli11-dev/copyright)
add_notice(fmt /usr/share/doc/libfmt-dev/copyright)
add_notice(isl /usr/share/doc/libisl23/copyright)
add_notice(llvm /usr/share/doc/llvm-22-dev/copyright)
add_notice(pegtl /usr/share/doc/tao-pegtl-dev/copyright)
add_notice(sleef /usr/share/doc/libsleef-dev/copyright)
add_notice(zstd /usr/share/doc/libzstd-dev/copyright)
# The licence of LLVM and DLPack, whose notices only name it.
add_notice(Apache-2.0 /usr/share/common-licenses/Apache-2.0)
