#pragma once

#include <string_view>

namespace xrun::web {

struct WebPage {
  std::string_view html;    // with its script and its style; empty if the build had no npm
  std::string_view policy;  // the Content-Security-Policy that allows these two, and no others
};

// Returns the page, which page/bundle.js builds into the binary.
WebPage built_page();

}  // namespace xrun::web
