import os
import sys

import requests

response = requests.get(sys.argv[1], headers={"Authorization": f"Bearer {os.environ['API_KEY']}"})
response.raise_for_status()
print(response.text, end="")
