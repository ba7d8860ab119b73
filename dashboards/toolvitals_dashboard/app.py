import streamlit as st

st.title("toolvitals")
