#include "tools/ndkc/output_name.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "ndk/error.h"
#include "tools/ndkc/arguments.h"

namespace ndk::cli {
namespace {

struct ForeignFormat {
  std::string_view extensions;  ///< Each is followed by a space.
  /// Python that makes `{file}` from an `{archive}`, or from the `{array}` in it. May be empty.
  std::string_view conversion;
};

constexpr ForeignFormat kForeignFormats[] = {
    {".csv ", R"(np.savetxt({file}, np.atleast_1d({array}), delimiter=","))"},
    {".tsv ", R"(np.savetxt({file}, np.atleast_1d({array}), delimiter="\t"))"},
    {".txt ", "np.savetxt({file}, np.atleast_1d({array}))"},
    {".mat ", "import scipy.io; scipy.io.savemat({file}, dict({archive}))"},
    {".pt .pth ",
     "import torch; torch.save({{k: torch.from_numpy(v) for k, v in {archive}.items()}}, {file})"},
    {".bmp .gif .jpeg .jpg .png .tif .tiff .webp ",
     "import matplotlib.image; matplotlib.image.imsave({file}, {array})"},
    {".raw ", "{array}.tofile({file})"},
    {".arrow .feather .h5 .hdf .hdf5 .json .jsonl .mtx .nc .ods .parquet .pickle .pkl .rds "
     ".safetensors .toml .xls .xlsx .xml .yaml .yml .zarr "
     ".dcm .exr .fits .nii .pbm .pdf .pgm .ppm .svg .vti .vtk .flac .mp3 .mp4 .wav "
     ".7z .bz2 .gz .tar .tgz .xz .zst ",
     ""}};

/// In lower case, with its dot.
std::string extensionOf(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename();
  std::string extension = name.substr(std::min(name.rfind('.'), name.size()));
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

[[noreturn]] void refuseFormat(const std::string& path, const ForeignFormat& format,
                               const rt::Signature& signature) {
  const std::string saved = std::filesystem::path(path).replace_extension(".npz");
  std::string message =
      fmt::format("-o writes .npz and .npy files, not {}; use -o {}", extensionOf(path), saved);
  if (!format.conversion.empty() && !signature.results.empty()) {
    const std::string archive = fmt::format("np.load({:?})", saved);
    const std::string& first = signature.parameters[signature.results.front()].name;
    message += ", and convert that in Python:\n  import numpy as np; ";
    message += fmt::format(
        fmt::runtime(format.conversion), fmt::arg("file", fmt::format("{:?}", path)),
        fmt::arg("archive", archive), fmt::arg("array", fmt::format("{}[{:?}]", archive, first)));
  }
  throw UsageError(message);
}

}  // namespace

OutputFormat outputFormatFor(const std::string& path, const rt::Signature& signature) {
  if (path == "-") throw UsageError("-o needs a file; without it, run prints");
  const std::string extension = extensionOf(path);
  for (const ForeignFormat& format : kForeignFormats) {
    if (!extension.empty() && format.extensions.find(extension + ' ') != std::string_view::npos) {
      refuseFormat(path, format, signature);
    }
  }
  if (extension != ".npy") return OutputFormat::Npz;
  if (signature.results.size() != 1) {
    throw ArgumentError(fmt::format("{} can hold one array, but `{}` has {} outputs; use .npz",
                                    path, signature.name, signature.results.size()));
  }
  return OutputFormat::Npy;
}

}  // namespace ndk::cli
