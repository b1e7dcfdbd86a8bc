#pragma once

#include <filesystem>
#include <string>

namespace xrun::trainer {

// Makes sure that `file` exists. Of all processes that ask at once, one downloads it and the others
// wait. It appears only when whole and of that MD5, which is what data sets' makers publish.
void download_once(const std::string& url, const std::filesystem::path& file,
                   const std::string& md5);

}  // namespace xrun::trainer
