#include "runner/ui/page.hpp"

xrun::runner::ui::WebPage xrun::runner::ui::built_page() { return {}; }
