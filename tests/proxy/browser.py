#!/usr/bin/env python3
"""Mocks the user's browser: follows the sign-in redirects, which the test servers approve automatically."""

import sys
import urllib.request

urllib.request.build_opener(urllib.request.ProxyHandler({})).open(sys.argv[1], timeout=20).read()
