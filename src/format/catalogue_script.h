/* Tells the web pages what the catalogue has for them: see web/catalogue.d.ts. */
#pragma once

#include <glib.h>

/* Appends the text of the module catalogue.js. */
void catalogue_script_append(GString *out);
