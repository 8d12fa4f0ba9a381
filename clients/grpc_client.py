"""Score a posts file on a server with postmood's client. Usage: grpc_client.py HOST:PORT POSTS_FILE"""

import json
import sys

from postmood import Client, read_posts

if __name__ == "__main__":
    server, posts_file = sys.argv[1:]
    with Client(server) as client:
        for outcome in client.predict_many(read_posts(posts_file)):
            print(json.dumps(outcome.to_dict()))
