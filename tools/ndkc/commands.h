#pragma once

#include <optional>
#include <string>
#include <vector>

namespace ndk::cli {

/// The command line, as it was typed. Each command reads the fields that it has options for.
struct Invocation {
  std::vector<std::string> files;  ///< Of `check`.
  std::string file;
  std::string kernel;
  std::vector<std::string> assignments;  ///< `NAME=VALUE`, which `compile` takes after `-D`.
  std::optional<std::string> shape;
  std::string device = "auto";
  std::optional<std::string> output;
  std::optional<std::string> depfile;
  std::string emit = "obj";
  std::vector<std::string> targets;
  std::string architecture;
  bool casts = false;
  bool vjp = false;
  bool json = false;
  std::optional<std::string> printAfter;
  bool timesPasses = false;
};

/// This one reports the errors of each file and goes on; it returns false if there were any.
bool check(const Invocation& invocation);

/// These throw their errors.
void compile(const Invocation& invocation);
void run(const Invocation& invocation);
void explain(const Invocation& invocation);
void bench(const Invocation& invocation);

}  // namespace ndk::cli
