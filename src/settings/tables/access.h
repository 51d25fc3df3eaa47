/* Options for authentication, and for who may see which jobs. */
#pragma once

#include "settings/settings.h"

struct access_options {
    GStrv methods, admins, leads, proxies;
    bool is_public;
    char *proxy_header, *munge_socket, *browser_url;
    double link_lifetime, session_lifetime;

    /* Of a new token. */
    char *label;
    double expires;
    bool sees_all;
};
