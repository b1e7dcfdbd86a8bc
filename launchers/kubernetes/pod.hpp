#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "launchers/builtin.hpp"

// What xrun does inside a pod, and how the directory that it packs there is extracted.
namespace xrun::launchers::kubernetes {

// A pod's exit status when it was asked to stop, and is to be replaced. Kubeflow replaces a pod
// only for a status above 127, so this is not the supervisor's own.
inline constexpr int pod_interrupted = 143;

// `xrun pod ACTION`. The action `node` runs a job, and the others serve the launcher.
HelperCommand pod_command();

// Writes a job's whole directory as a tar archive. xrun does that itself, so that an image needs no
// tar. The last entry is job.json, which shows that the archive is whole.
void write_tar(const job::JobDir& dir, int descriptor);

// Adds the files to `dir`, each by rename, and returns their total size. It leaves out job.json,
// which would make readers prefer this copy to the mirror. `read` gives no bytes at the end.
// Throws an Error if the archive is cut short or names a place outside `dir`.
std::uint64_t extract_tar(const job::JobDir& dir, const std::function<std::string()>& read);

}  // namespace xrun::launchers::kubernetes
