#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace xrun::trainer {

// A hash of bytes that arrive in pieces.
class Digest {
 public:
  explicit Digest(const char* algorithm = "SHA256");
  void add(std::string_view bytes);
  // Call once, last.
  std::string hex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace xrun::trainer
