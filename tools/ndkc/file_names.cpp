#include "tools/ndkc/file_names.h"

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
  /// Python that gives the name `a` to the array in `{file}`. Empty if `conversion` is.
  std::string_view reading;
};

constexpr ForeignFormat kForeignFormats[] = {
    {".csv ", R"(np.savetxt({file}, np.atleast_1d({array}), delimiter=","))",
     R"(a = np.loadtxt({file}, delimiter=",", encoding="utf-8-sig", ndmin={rank}))"},
    {".tsv ", R"(np.savetxt({file}, np.atleast_1d({array}), delimiter="\t"))",
     R"(a = np.loadtxt({file}, delimiter="\t", encoding="utf-8-sig", ndmin={rank}))"},
    {".txt ", "np.savetxt({file}, np.atleast_1d({array}))",
     R"(a = np.loadtxt({file}, encoding="utf-8-sig", ndmin={rank}))"},
    {".mat ", "import scipy.io; scipy.io.savemat({file}, dict({archive}))",
     "import scipy.io; a = scipy.io.loadmat({file})[{name}]"},
    {".pt .pth ",
     "import torch; torch.save({{k: torch.from_numpy(v) for k, v in {archive}.items()}}, {file})",
     R"(import torch; t = torch.load({file}, "cpu"); a = (t[{name}] if isinstance(t, dict) else t).detach())"},
    {".bmp .gif .jpeg .jpg .png .tif .tiff .webp ",
     "import matplotlib.image; matplotlib.image.imsave({file}, {array})",
     "import PIL.Image; a = PIL.Image.open({file})"},
    {".raw ", "{array}.tofile({file})", "a = np.fromfile({file}, {type})"},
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

const ForeignFormat* foreignFormatOf(const std::string& path) {
  const std::string extension = extensionOf(path);
  for (const ForeignFormat& format : kForeignFormats) {
    if (!extension.empty() && format.extensions.find(extension + ' ') != std::string_view::npos)
      return &format;
  }
  return nullptr;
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
  if (const ForeignFormat* format = foreignFormatOf(path)) refuseFormat(path, *format, signature);
  if (extensionOf(path) != ".npy") return OutputFormat::Npz;
  if (signature.results.size() != 1) {
    throw ArgumentError(fmt::format("{} can hold one array, but `{}` has {} outputs; use .npz",
                                    path, signature.name, signature.results.size()));
  }
  return OutputFormat::Npy;
}

void refuseForeignInput(const std::string& path, const rt::Parameter& parameter) {
  const ForeignFormat* format = foreignFormatOf(path);
  if (format == nullptr) return;
  std::string message = fmt::format("ndkc reads .npy and .npz files, not {}", extensionOf(path));
  if (format->reading.empty()) throw std::runtime_error(message + "; `numpy.save` writes one");
  const std::string saved = std::filesystem::path(path).replace_extension(".npy");
  const std::string reading = fmt::format(
      fmt::runtime(format->reading), fmt::arg("file", fmt::format("{:?}", path)),
      fmt::arg("rank", std::min<std::size_t>(parameter.dims.size(), 2)),
      fmt::arg("name", fmt::format("{:?}", parameter.name)),
      fmt::arg("type",
               parameter.generic < 0 ? fmt::format("{:?}", nameOf(parameter.type)) : "DTYPE"));
  throw std::runtime_error(
      fmt::format("{}; convert it in Python:\n  import numpy as np; {}; np.save({:?}, a)", message,
                  reading, saved));
}

}  // namespace ndk::cli
