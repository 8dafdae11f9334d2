#include "tools/python/extension/compiled.h"

#include "ndk/error.h"

namespace ndk::python {
namespace {

using Kind = Keyword::Kind;

constexpr std::pair<std::string_view, Kind> kCommonNames[] = {{"out", Kind::Out},
                                                              {"shape", Kind::Shape},
                                                              {"device", Kind::Device},
                                                              {"stream", Kind::Stream},
                                                              {"check", Kind::Check}};

}  // namespace

Compiled::Compiled(driver::Module module, std::size_t index)
    : module_(std::move(module)), index_(index), kernel_(module_.kernel(index)) {
  const rt::Signature& own = signature();
  for (int k = 0; k < std::ssize(own.parameters); ++k) {
    const rt::Role role = own.parameters[k].role;
    if (role == rt::Role::Input || role == rt::Role::InPlace) ++inputCount_;
    if (role != rt::Role::Scratch) add(own.parameters[k].name, {Kind::Parameter, k});
  }
  for (int k = 0; k < std::ssize(own.dummies); ++k) add(own.dummies[k], {Kind::Dummy, k});
  for (int k = 0; k < std::ssize(own.generics); ++k) add(own.generics[k], {Kind::Generic, k});
  for (const auto& [name, kind] : kCommonNames) add(name, {kind});
}

void Compiled::add(std::string_view name, Keyword keyword) {
  entries_.push_back({owned(PyUnicode_InternFromString(std::string(name).c_str())), keyword});
}

Keyword Compiled::callKeyword(nb::handle name) const {
  for (const Entry& entry : entries_) {
    if (entry.name.is(name)) return entry.keyword;
  }
  return findByText(entries_, viewOf(name));
}

Keyword Compiled::optionKeyword(nb::handle name) const {
  const std::string_view text = viewOf(name);
  for (const auto& [common, kind] : kCommonNames) {
    if (common == text) return {kind};
  }
  std::span<const Entry> entries = entries_;
  while (entries.front().keyword.kind == Kind::Parameter) entries = entries.subspan(1);
  return findByText(entries, text);
}

Keyword Compiled::findByText(std::span<const Entry> entries, std::string_view name) const {
  // `lambda_` reaches a parameter whose name Python reserves.
  for (const std::string_view spelling :
       {name, name.substr(0, name.size() - name.ends_with('_'))}) {
    for (const Entry& entry : entries) {
      if (viewOf(entry.name) == spelling) return entry.keyword;
    }
  }
  std::string known;
  for (const Entry& entry : entries) {
    known += (known.empty() ? "" : ", ") + std::string(viewOf(entry.name));
  }
  throw ArgumentError("there is no keyword `" + std::string(name) + "`; `" + signature().name +
                      "` takes " + known);
}

}  // namespace ndk::python
