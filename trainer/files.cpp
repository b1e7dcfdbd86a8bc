#include "trainer/files.hpp"

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <thread>

#include "trainer/supervision.hpp"
#include "xrun/error.hpp"

namespace xrun::trainer {
namespace {

struct Transfer {
  Path path;
  Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  Digest digest{"MD5"};
  std::exception_ptr failure;  // must not unwind through libcurl
  std::chrono::steady_clock::time_point last_shown = std::chrono::steady_clock::now();
};

std::size_t on_bytes(char* bytes, std::size_t /*one*/, std::size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    write_all(transfer.file, {bytes, size}, transfer.path);
  } catch (const Error&) {
    transfer.failure = std::current_exception();
    return 0;
  }
  transfer.digest.add({bytes, size});
  return size;
}

// libcurl's own default is a path on the machine that built it.
const char* trusted_certificates() {
  for (const char* file : std::initializer_list<const char*>{
           std::getenv("SSL_CERT_FILE"), "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (file != nullptr && ::access(file, R_OK) == 0) return file;
  }
  return nullptr;
}

int on_progress(void* context, curl_off_t total, curl_off_t done, curl_off_t /*to_upload*/,
                curl_off_t /*uploaded*/) {
  auto& transfer = *static_cast<Transfer*>(context);
  heartbeat();
  const auto now = std::chrono::steady_clock::now();
  if (now - transfer.last_shown > std::chrono::seconds(2)) {
    transfer.last_shown = now;
    notice(fmt::format("{}: {} of {} KiB", transfer.path.stem().string(), done >> 10,
                       total > 0 ? std::to_string(total >> 10) : "?"));
  }
  return 0;
}

void fetch(const std::string& url, const Path& file, const std::string& md5) {
  Transfer transfer{file};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  auto* curl = handle.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  if (const char* roots = trusted_certificates()) curl_easy_setopt(curl, CURLOPT_CAINFO, roots);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 60L);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, reason.data());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  const auto status = curl_easy_perform(curl);
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (status != CURLE_OK) {
    throw Error(fmt::format("cannot download {}: {}; put the file in {} yourself, or set data.url",
                            url, reason.data(), file.parent_path().string()));
  }
  if (const auto found = transfer.digest.hex(); found != md5) {
    throw Error(fmt::format("{} has the MD5 checksum {}, not {}; try again, or check data.url", url,
                            found, md5));
  }
  sync_to_disk(transfer.file, file);
}

}  // namespace

std::string read_decompressed(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw_system_error("read " + path.string());
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  int status = Z_OK;
  // Each read clears the error of the one before, so each is checked.
  while (status == Z_OK) {
    const int size = gzread(file.get(), buffer.data(), buffer.size());
    gzerror(file.get(), &status);
    if (size == 0 && status == Z_OK) return bytes;
    if (size > 0) bytes.append(buffer.data(), size);
    heartbeat();
  }
  if (status == Z_ERRNO) throw_system_error("read " + path.string());
  throw Error(
      fmt::format("{}: the gzip data is damaged or cut short; get it again", path.string()));
}

void download_once(const std::string& url, const Path& file, const std::string& md5) {
  create_directories(file.parent_path());
  const auto lock = open_file(file.parent_path() / ".download.lock", O_RDWR | O_CREAT);
  while (!try_lock(lock, Lock::exclusive)) {
    heartbeat();
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  if (exists(file)) return;

  notice(fmt::format("downloading {} to {}", url, file.parent_path().string()));
  const auto partial = Path(file) += ".part";
  try {
    fetch(url, partial, md5);
  } catch (const Error&) {
    std::error_code ignored;
    remove(partial, ignored);
    throw;
  }
  rename(partial, file);
}

Digest::Digest(const char* algorithm) : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (EVP_DigestInit_ex(context_.get(), EVP_get_digestbyname(algorithm), nullptr) != 1) {
    throw Error(fmt::format("this machine's OpenSSL does not offer {}", algorithm));
  }
}

void Digest::add(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
}

std::string Digest::hex() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
  unsigned size = 0;
  EVP_DigestFinal_ex(context_.get(), bytes.data(), &size);
  return fmt::format("{:02x}", fmt::join(bytes.begin(), bytes.begin() + size, ""));
}

}  // namespace xrun::trainer
