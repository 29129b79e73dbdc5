import os
import sys
from urllib.request import Request, urlopen

request = Request(sys.argv[1], headers={"Authorization": f"Bearer {os.environ['API_KEY']}"})
print(urlopen(request).read().decode(), end="")
