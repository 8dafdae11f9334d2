#include "runtime/cpu/cores.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace ndk::rt::cpu {
namespace {

/// Null unless some OpenMP library has been loaded.
template <class Function>
Function* fromOpenMp(const char* name) {
  void* function = dlsym(RTLD_DEFAULT, name);
  for (const char* file : {"libgomp.so.1", "libomp.so", "libiomp5.so"}) {
    void* library = function ? nullptr : dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
    if (library) function = dlsym(library, name);
  }
  return reinterpret_cast<Function*>(function);
}

/// OpenMP makes its places from the cores that the process had before any thread was bound.
void addOpenMpPlaces(cpu_set_t& cores) {
  const auto countPlaces = fromOpenMp<int()>("omp_get_num_places");
  const auto countCores = fromOpenMp<int(int)>("omp_get_place_num_procs");
  const auto listCores = fromOpenMp<void(int, int*)>("omp_get_place_proc_ids");
  if (!countPlaces || !countCores || !listCores) return;
  for (int place = 0; place < countPlaces(); ++place) {
    std::vector<int> listed(countCores(place));
    listCores(place, listed.data());
    for (const int core : listed) CPU_SET(core, &cores);
  }
}

/// Of one cgroup's folder, in either version of the interface.
std::optional<double> quotaIn(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

}  // namespace

cpu_set_t coresOfProcess() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  for (const pid_t thread : {0, getpid()}) {
    cpu_set_t own;
    if (sched_getaffinity(thread, sizeof own, &own) == 0) CPU_OR(&cores, &cores, &own);
  }
  addOpenMpPlaces(cores);
  return cores;
}

std::optional<double> quotaOfCores(const std::string& root) {
  std::optional<double> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string number, controllers, path;
  while (getline(getline(getline(groups, number, ':'), controllers, ':'), path)) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos)
      continue;
    const std::string mount =
        root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (path += '/'; path.find('/') != std::string::npos;) {
      path.erase(path.rfind('/'));
      if (const auto quota = quotaIn(mount + path))
        least = std::min(*quota, least.value_or(*quota));
    }
  }
  return least;
}

}  // namespace ndk::rt::cpu
