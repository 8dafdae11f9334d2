#include "tools/ndkc/arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "ndk/error.h"
#include "tools/ndkc/file_names.h"
#include "tools/ndkc/npy.h"
#include "tools/ndkc/npz.h"

namespace ndk::cli {
namespace {

/// Runs `work`, and names the argument in whatever error it has.
template <class Work>
void naming(const Assignment& assignment, const Work& work) {
  constexpr std::size_t kLongestList = 60;
  try {
    work();
  } catch (const std::runtime_error& error) {
    std::string value = assignment.value;
    if (value.starts_with('[') && value.size() > kLongestList) {
      value.replace(kLongestList, std::string::npos, "...");
    }
    throw ArgumentError(
        fmt::format("argument `{}` ({}): {}", assignment.name, value, error.what()));
  }
}

HostArray loadMember(const std::string& path, const std::string& name) {
  const std::vector<std::string> members = npzMembers(path);
  return loadNpz(path, members.size() == 1 ? members.front() : name);
}

/// Nothing if the value is no file's name. An archive without a member gives its only one, or else
/// that of the argument's name.
std::optional<HostArray> loadFile(const Assignment& assignment, const rt::Parameter& parameter) {
  const std::string& value = assignment.value;
  std::string lower = value;
  for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (const std::size_t suffix = lower.rfind(".npz:"); suffix != std::string::npos) {
    const std::size_t colon = suffix + 4;
    return loadNpz(value.substr(0, colon), value.substr(colon + 1));
  }
  refuseForeignInput(value, parameter);
  if (lower.ends_with(".npz")) return loadMember(value, assignment.name);
  if (lower.ends_with(".npy") || value.find('/') == 0) return loadNpy(value);
  return std::nullopt;
}

Literal parseLiteral(const std::string& value) {
  try {
    return Literal(value);
  } catch (const std::runtime_error&) {
    if (value.find_first_of("[(+-0123456789") == 0) throw;
    throw std::runtime_error("it is not a number, a list, a .npy file or a .npz file");
  }
}

std::int64_t parseSize(const std::string& value) {
  const Literal literal(value);
  if (!literal.shape().empty()) throw std::runtime_error("a size is one integer, not a list");
  return static_cast<std::int64_t>(literal.as(DType::Int64).at(0).real);
}

std::string namesOf(const rt::Signature& signature) {
  std::vector<std::string> names;
  for (const rt::Parameter& parameter : signature.parameters) names.push_back(parameter.name);
  names.insert(names.end(), signature.dummies.begin(), signature.dummies.end());
  names.insert(names.end(), signature.generics.begin(), signature.generics.end());
  return names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace

std::vector<Assignment> parseAssignments(std::span<const std::string> words) {
  std::vector<Assignment> assignments;
  for (const std::string& word : words) {
    const std::size_t equals = word.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError(fmt::format("`{}` is not of the form NAME=VALUE", word));
    }
    Assignment assignment{word.substr(0, equals), word.substr(equals + 1)};
    const auto earlier = std::ranges::find(assignments, assignment.name, &Assignment::name);
    if (earlier != assignments.end()) {
      throw ArgumentError(fmt::format("`{}` is given twice: as {} and as {}", assignment.name,
                                      earlier->value, assignment.value));
    }
    assignments.push_back(std::move(assignment));
  }
  return assignments;
}

Shape parseShape(const std::string& text) {
  const bool enclosed = (text.starts_with('(') && text.ends_with(')')) ||
                        (text.starts_with('[') && text.ends_with(']'));
  try {
    const Literal list('[' + (enclosed ? text.substr(1, text.size() - 2) : text) + ']');
    if (list.shape().size() != 1) throw std::runtime_error("it is nested");
    const HostArray extents = list.as(DType::Int64);
    Shape shape(extents.size());
    for (std::int64_t i = 0; i < extents.size(); ++i) {
      shape[i] = static_cast<std::int64_t>(extents.at(i).real);
    }
    return shape;
  } catch (const std::runtime_error& error) {
    throw UsageError(fmt::format("--shape {}: {}; write it as 4,4", text, error.what()));
  }
}

Arguments::Arguments(const rt::Signature& signature, std::span<const Assignment> assignments,
                     std::optional<Shape> shape, bool casts)
    : signature_(signature),
      arrays_(signature.parameters.size()),
      numbers_(signature.parameters.size()),
      dummies_(signature.dummies.size()),
      generics_(signature.generics.size()),
      shape_(std::move(shape)) {
  std::vector<PendingLiteral> literals;
  for (const Assignment& assignment : assignments) {
    naming(assignment, [&] { read(assignment, literals); });
  }
  for (const Assignment& assignment : assignments) {
    const int parameter = rt::findParameter(signature, assignment.name);
    if (parameter >= 0 && arrays_[parameter])
      naming(assignment, [&] { castFile(parameter, casts); });
  }
  for (const auto& [assignment, parameter, literal] : literals) {
    const DType type = typeFor(parameter, literals);
    if (signature.parameters[parameter].isScalarInput() && literal.shape().empty()) {
      numbers_[parameter] = literal.number();
    } else {
      naming(*assignment, [&] { arrays_[parameter] = literal.as(type); });
    }
  }
}

void Arguments::read(const Assignment& assignment, std::vector<PendingLiteral>& literals) {
  const auto& [name, value] = assignment;
  if (const int parameter = rt::findParameter(signature_, name); parameter >= 0) {
    arrays_[parameter] = loadFile(assignment, signature_.parameters[parameter]);
    if (!arrays_[parameter]) literals.push_back({&assignment, parameter, parseLiteral(value)});
  } else if (const int dummy = rt::findDummy(signature_, name); dummy >= 0) {
    dummies_[dummy] = parseSize(value);
  } else if (const int generic = rt::findGeneric(signature_, name); generic >= 0) {
    generics_[generic] = dtypeNamed(value);
    if (!generics_[generic]) throw std::runtime_error("it must be a type, such as float32");
  } else {
    throw std::runtime_error(
        fmt::format("`{}` has no such name; it has {}", signature_.name, namesOf(signature_)));
  }
}

void Arguments::castFile(int parameter, bool isAllowed) {
  const rt::Parameter& declared = signature_.parameters[parameter];
  const std::optional<DType> wanted =
      declared.generic < 0 ? declared.type : generics_[declared.generic];
  const HostArray file = *arrays_[parameter];
  if (!wanted || *wanted == file.type()) return;
  if (!isAllowed) {
    throw std::runtime_error(fmt::format("it must be {}, but is {}; --cast converts it",
                                         nameOf(*wanted), nameOf(file.type())));
  }
  arrays_[parameter] = file.as(*wanted);
}

/// A generic that neither a name nor a file binds takes the widest type among its literals.
DType Arguments::typeFor(int parameter, std::span<const PendingLiteral> literals) {
  const std::vector<rt::Parameter>& parameters = signature_.parameters;
  const int generic = parameters[parameter].generic;
  if (generic < 0) return parameters[parameter].type;
  if (generics_[generic]) return *generics_[generic];
  for (std::size_t other = 0; other < parameters.size(); ++other) {
    if (parameters[other].generic == generic && arrays_[other]) return arrays_[other]->type();
  }
  DType type = DType::Bool;
  for (const PendingLiteral& other : literals) {
    if (parameters[other.parameter].generic != generic) continue;
    type = std::max(type, other.literal.naturalType());
  }
  generics_[generic] = type;
  return type;
}

rt::Call Arguments::call() {
  arguments_.assign(arrays_.size(), {});
  for (std::size_t i = 0; i < arrays_.size(); ++i) {
    if (arrays_[i]) arguments_[i] = rt::Argument::of(arrays_[i]->ref());
    if (numbers_[i]) arguments_[i] = rt::Argument::of(*numbers_[i]);
  }
  rt::Call call{.arguments = arguments_, .dummies = dummies_, .generics = generics_};
  if (shape_) call.shape = *shape_;
  return call;
}

}  // namespace ndk::cli
