<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
  <id>{{ feed.id }}</id>
  <title>{{ title }} status</title>
  <author><name>{{ title }}</name></author>
  <updated>{{ feed.updated }}</updated>
  <link rel="self" type="application/atom+xml" href="feed.atom"/>
  <link rel="alternate" type="text/html" href="./"/>
  {% for entry in feed.entries %}
  <entry>
    <id>{{ entry.id }}</id>
    <title type="text">{{ entry.title }}</title>
    <updated>{{ entry.updated }}</updated>
    <link rel="alternate" type="text/html" href="./"/>
    <content type="text">{{ entry.text }}</content>
  </entry>
  {% endfor %}
</feed>
