#include "web/page.hpp"

xrun::web::WebPage xrun::web::built_page() { return {}; }
