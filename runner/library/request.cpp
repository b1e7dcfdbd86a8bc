#include "runner/library/request.hpp"

#include <poll.h>

#include "config/interpolation.hpp"
#include "config/merge.hpp"
#include "runner/programs/hydra_script.hpp"

namespace xrun::runner {
namespace {

using config::Value;

Value as_literal(const Value& value) {
  return config::map_interpolations(
      value, [](const Value& text) { return config::escape_interpolations(text.as_string()); });
}

}  // namespace

config::Composition composition_of_launch(const Value& request) {
  // The tree gives no config, but may define launchers.
  config::Composer composer({.name = no_config_name, .optional = true});
  config::Composition composition =
      composer.compose({"xrun/launcher=" + config::Element::of(request.at("launcher")).text});
  composition.config = as_literal(request.at("config"));
  for (const auto& [key, value] : request.at("settings").as_map()) {
    const std::string path = "launcher." + key.text();
    value.is_map() ? config::merge_into(composition.xrun, value, path)
                   : composition.xrun.set(path, value);
  }
  if (request.at("root") != Value("")) composition.xrun.set("root", as_literal(request.at("root")));
  return composition;
}

bool caller_has_left(int socket) {
  pollfd end{socket, POLLIN, 0};
  return ::poll(&end, 1, 0) > 0;
}

}  // namespace xrun::runner
